// What an element is, and what stands around it. dom.py runs this in the page, together with text.js.

const CONTROL = `button, a[href], input, select, textarea, summary, [contenteditable=""], [contenteditable=true],
  [role=button], [role=link], [role=checkbox], [role=radio], [role=switch], [role=tab], [role=option],
  [role^=menuitem], [role=textbox], [role=searchbox], [role=combobox]`;
const DIALOG = "dialog[open], [role=dialog], [role=alertdialog]";
const ROLES = {
  a: "link", summary: "button", select: "combobox", textarea: "textbox", img: "image", tr: "row", td: "cell",
  alertdialog: "dialog", searchbox: "textbox", spinbutton: "textbox", switch: "checkbox",
};
const INPUTS = {
  button: "button", submit: "button", reset: "button", image: "button", color: "button", range: "slider",
  checkbox: "checkbox", radio: "radio", password: "password", file: "file",
};

const tidy = (text) => (text ?? "").replace(/\s+/g, " ").trim();
const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host ?? null;
const isField = (el) => /^(input|select|textarea)$/.test(el.localName);

function ancestry(el) {
  const found = [];
  for (; el; el = parentOf(el)) found.push(el);
  return found;
}

const holds = (outer, inner) => ancestry(inner).includes(outer);
// A click on a button's icon or caption is a click on the button.
const control = (el) => ancestry(el).find((each) => each.matches(CONTROL)) ?? el;

function role(el) {
  if (el.localName == "input") return INPUTS[el.type] ?? "textbox";
  const said = el.getAttribute("role")?.split(" ")[0];
  if (said) return ROLES[said] ?? said;
  if (el.isContentEditable) return "textbox";
  return ROLES[el.localName] ?? (el.matches("button, canvas, dialog, form") ? el.localName : "text");
}

function name(el) {
  const without = (label) => label.innerText.replace(el.localName == "select" ? el.innerText : "", "");
  const ids = el.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
  const own = isField(el) ? role(el) == "button" && el.value : !el.isContentEditable && el.innerText;
  const names = [
    ids.map((id) => el.getRootNode().getElementById?.(id)?.textContent ?? "").join(" "),
    el.getAttribute("aria-label"),
    [...(el.labels ?? [])].map(without).join(" "),
    own || "",
    el.getAttribute("alt") ?? el.querySelector("img[alt]")?.alt ?? el.querySelector("title")?.textContent,
    el.getAttribute("title"),
    el.getAttribute("placeholder"),
    isField(el) ? el.name : "",
  ];
  return (names.map(tidy).find(Boolean) ?? "").slice(0, 200);
}

function value(el) {
  if (el.localName == "select") return [...el.selectedOptions].map((each) => each.label).join(", ");
  if (el.type == "file") return [...el.files].map((each) => each.name).join(", ");
  if (!["textbox", "slider"].includes(role(el))) return null;
  return isField(el) ? el.value : el.innerText;
}

// The other rows of a list, which each have a control like the target, or the shape of a row that has.
// The rows of a form that is laid out as a table have neither.
function otherRows(row, target, known = []) {
  if (isField(target) && role(target) != "button") return [];
  const kind = (el) => `${el.localName} ${el.matches("tr, li") || el.classList[0]}`;
  const verb = (el) => `${role(el)} ${name(el).split(/[\s\d]/)[0]}`;
  const wanted = verb(target);
  const isHeading = (el) => el.localName == "tr" && !el.querySelector("td");
  const rows = [...(row.parentElement?.children ?? [])].filter((el) => el != row && kind(el) == kind(row));
  const twins = rows.filter((el) => [...el.querySelectorAll(target.localName)].some((each) => verb(each) == wanted));
  const shapes = new Set([...twins, ...known].map((el) => el.children.length));
  return [...known, ...rows.filter((el) => shapes.has(el.children.length) && !isHeading(el))];
}

// The target's row, form or dialog. Failing those, the nearest text is only `loose`ly its own.
function surroundings(target) {
  const said = (el) => tidy(el.innerText).length;
  const captions = (el) => [...el.querySelectorAll("button, [role=button]")].reduce((n, b) => n + said(b) + 1, 0);
  let loose = null;
  for (const el of ancestry(target).slice(1)) {
    if (el == document.documentElement) break;
    const hasText = said(el) > Math.max(captions(el), said(target));
    if (!hasText && !el.querySelector("input:not([type=hidden], [type=submit], [type=button])")) continue;
    const others = hasText ? otherRows(el, target) : [];
    if (others.length || el.matches(`tr, li, [role=row], form, [role=form], ${DIALOG}`)) return { target, el, others };
    if (hasText) loose ??= el;
  }
  return { target, el: loose, loose: true };
}

const centre = (el) => el.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });

function describe(handle, scroll) {
  if (!handle.isConnected) return null;
  const el = handle.control ?? handle; // a label stands for its field
  if (scroll) {
    const { top, bottom, left, right } = handle.getBoundingClientRect();
    const inView = top >= 0 && left >= 0 && bottom <= innerHeight && right <= innerWidth;
    const hit = inView && at((left + right) / 2, (top + bottom) / 2);
    const tall = bottom - top > innerHeight && top < innerHeight / 2 && bottom > innerHeight / 2;
    if (!tall && !(hit && reaches(handle, hit))) centre(handle);
  }
  const box = handle.getBoundingClientRect();
  const first = handle.getClientRects()[0] ?? box; // a link may wrap
  const middle = (from, to, most) => (Math.max(from, 0) + Math.min(to, most)) / 2;
  const decisive = ({ name }) => /^(on|data-.*(id|key|amount|price|value|url|action)|form|name$)/.test(name);
  const attributes = (each) => [...each.attributes].filter(decisive).map((a) => `${a.name}=${a.value}`);
  return {
    label: name(el),
    role: role(el),
    value: value(el),
    enabled: !el.matches(":disabled") && !el.closest("[aria-disabled=true]"),
    checked: Boolean(el.checked) || el.getAttribute("aria-checked") == "true",
    href: typeof el.href == "string" ? el.href : "",
    spot: [
      middle(first.left, first.right, innerWidth) - box.left,
      middle(first.top, first.bottom, innerHeight) - box.top,
    ],
    bounds: [box.left, box.top, box.width, box.height],
    border: [handle.clientLeft, handle.clientTop],
    options: [...(el.options ?? [])].map((each) => [each.label, each.value]),
    // What decides where a click leads, though nobody sees it.
    wiring: JSON.stringify([
      ancestry(el).slice(0, -2).flatMap(attributes),
      role(el) == "button" && el.value,
      ["action", "method", "target"].map((each) => el.form?.getAttribute(each)),
    ]),
  };
}

function at(x, y) {
  let el = document.elementFromPoint(x, y);
  for (let inner; (inner = el?.shadowRoot?.elementFromPoint(x, y)) && inner != el; ) el = inner;
  return el;
}

const reaches = (el, hit) => holds(el, hit) || [...(el.labels ?? [])].some((label) => holds(label, hit));

function otherControl(el, hit) {
  const found = ancestry(hit).find((each) => each.matches(CONTROL));
  return found && found != el && found != el.control ? found : null;
}

function focused() {
  let el = document.activeElement;
  while (el?.shadowRoot?.activeElement) el = el.shadowRoot.activeElement;
  return el == document.body ? null : el;
}

const isSame = (one, other) => one == other;
const absolute = (url) => (URL.canParse(url, location.href) ? new URL(url, location.href).href : null);

// Where a frame's own coordinates begin.
function origin(el) {
  const [box, style] = [el.getBoundingClientRect(), getComputedStyle(el)];
  return [box.left + el.clientLeft + parseFloat(style.paddingLeft), box.top + el.clientTop + parseFloat(style.paddingTop)];
}

const dialogs = () => [...document.querySelectorAll(DIALOG)].filter((el) => el.checkVisibility({ visibilityProperty: true }));
const buttons = (dialog) => [...dialog.querySelectorAll(CONTROL)].filter((el) => role(el) == "button" && el.checkVisibility());
