// Fills a template's own elements, and says where each character of each value was drawn.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function fillTable(selector, {headers, rows}, cut) {
  const table = document.querySelector(selector);
  const [head, body] = [table.tHead.rows[0], table.tBodies[0]];
  const cell = (tag, text) => Object.assign(document.createElement(tag), {textContent: text});
  head.replaceChildren(...headers.map(text => cell("th", text)));
  body.replaceChildren();
  for (const row of rows) body.insertRow().append(...row.map(text => cell("td", text)));
  table.tFoot?.remove();
  if (cut) all("td", body).forEach(each => each.classList.add("text-truncate"));
  if (cut) Object.assign(table.style, {tableLayout: "fixed", width: "680px"});
}

function fillTexts(selector, texts) {
  all(selector).slice(0, texts.length).forEach((each, n) => {
    if ("value" in each && each.tagName !== "LI") each.value = texts[n];
    else each.innerText = texts[n];
  });
}

function addQrCode(selector, src, size) {
  document.querySelector(selector).prepend(Object.assign(new Image(size, size), {src, className: "qr-code"}));
}

function inSight(element, {left, top, right, bottom}) {
  if (right - left < 1 || left < 0 || top < 0 || right > innerWidth || bottom > innerHeight) return false;
  for (let each = element; each; each = each.parentElement) {
    const style = getComputedStyle(each), frame = each.getBoundingClientRect();
    const isCut = style.textOverflow === "ellipsis" && each.scrollWidth > each.clientWidth;
    const edge = frame.right - (isCut ? parseFloat(style.paddingRight) + parseFloat(style.fontSize) : 0);
    if (style.overflowX !== "visible" && (right > edge || bottom > frame.bottom + 4)) return false;
  }
  const front = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
  return element.checkVisibility({opacityProperty: true, visibilityProperty: true}) && element.contains(front);
}

function inText(node, index) {
  const range = new Range();
  range.setStart(node, index);
  range.setEnd(node, index + 1);
  return [...range.getClientRects()].at(-1) ?? new DOMRect();
}

function inInput(input, index) {
  const style = getComputedStyle(input), frame = input.getBoundingClientRect();
  const pen = Object.assign(new OffscreenCanvas(1, 1).getContext("2d"), {font: `${style.fontWeight} ${style.fontSize} ${style.fontFamily}`});
  const start = frame.left + input.clientLeft + parseFloat(style.paddingLeft), em = parseFloat(style.fontSize);
  const [left, right] = [index, index + 1].map(end => start + pen.measureText(input.value.slice(0, end)).width);
  const isCut = right > frame.right - parseFloat(style.paddingRight);
  return new DOMRect(left, frame.top + frame.height / 2 - 0.6 * em, isCut ? 0 : right - left, 1.2 * em);
}

function truth(groups) {
  const corners = ({left, top, right, bottom}) => [left, top, right, bottom].map(each => Math.round(each * devicePixelRatio));
  const values = Object.keys(groups).sort((a, b) => b.length - a.length), items = [];
  const texts = all("input[type=text], input:not([type])").map(each => [each, each.value, n => inInput(each, n)]);
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) texts.push([node.parentElement, node.data, inText.bind(null, node)]);
  for (let [element, text, place] of texts) {
    const note = (kind, start, value) => {
      const drawn = [...value].flatMap((each, n) => (/[\p{L}\p{N}]/u.test(each) ? [place(start + n)] : []));
      const chars = drawn.filter(box => inSight(element, box)).map(corners);
      if (chars.length) items.push({kind, text: value.trim(), chars, cut: chars.length < drawn.length});
    };
    if (!text.trim() || !element.checkVisibility()) continue;
    const whole = text;
    for (const value of values.filter(each => whole.includes(each))) {
      const start = text.indexOf(value);
      if (start >= 0) note(groups[value], start, value);
      text = text.replace(value, " ".repeat(value.length));
    }
    if (text === whole) note("other text", 0, text);
  }
  for (const each of all("img, .avatar")) {
    const source = each.src ?? each.style.backgroundImage, box = each.getBoundingClientRect();
    const kind = each.matches(".qr-code") ? "QR codes" : /avatars\/|\/user\d-/.test(source) && box.width >= 24 ? "faces" : null;
    if (kind && inSight(each, box)) items.push({kind, text: `${box.width} px`, area: corners(box)});
  }
  return items;
}

// Element Plus and Ant Design are sets of components, which lay themselves out.
function element(kind, data, variant) {
  const {h, createApp} = Vue, {ElTable, ElTableColumn, ElDescriptions, ElDescriptionsItem, ElForm, ElFormItem, ElInput} = ElementPlus;
  const views = {
    table: () => h(ElTable, {data: data.rows.map(row => ({...row})), border: variant % 2 > 0, showOverflowTooltip: variant % 3 === 0},
      () => data.headers.map((label, n) => h(ElTableColumn, {label, prop: `${n}`, sortable: variant % 2 === 0}))),
    details: () => h(ElDescriptions, {border: variant % 3 > 0, direction: variant % 2 ? "vertical" : "horizontal"},
      () => data.map(([label, value]) => h(ElDescriptionsItem, {label}, () => value))),
    form: () => h(ElForm, {labelWidth: "auto", labelPosition: variant % 2 ? "top" : "right"},
      () => data.map(([label, modelValue]) => h(ElFormItem, {label}, () => h(ElInput, {modelValue})))),
  };
  createApp({render: views[kind]}).mount("#app");
}

function ant(kind, data, variant) {
  const h = React.createElement, {Table, Descriptions, Form, Input} = antd;
  const views = {
    table: () => h(Table, {dataSource: data.rows.map((row, key) => ({...row, key})), bordered: variant % 2 > 0,
      columns: data.headers.map((title, n) => ({title, dataIndex: n, ellipsis: variant % 3 === 0, sorter: variant % 2 === 0}))}),
    details: () => h(Descriptions, {bordered: variant % 3 > 0, layout: variant % 2 ? "vertical" : "horizontal",
      items: data.map(([label, children], key) => ({key, label, children}))}),
    form: () => h(Form, {layout: variant % 2 ? "vertical" : "horizontal", labelCol: {span: 5}},
      data.map(([label, value], key) => h(Form.Item, {label, key}, h(Input, {value})))),
  };
  ReactDOM.flushSync(() => ReactDOM.createRoot(document.querySelector("#app")).render(views[kind]()));
}
