// What an element is, and what stands around it. dom.py runs this in the page, together with text.js.

const CONTROL = `button, a[href], input, select, textarea, summary, [contenteditable=""], [contenteditable=true],
  [role=button], [role=link], [role=checkbox], [role=radio], [role=switch], [role=tab], [role=option],
  [role^=menuitem], [role=textbox], [role=searchbox], [role=combobox], [role=slider], [role=spinbutton],
  [role=treeitem]`;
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

// The roles that are named by their author alone, and never by what is in them.
const UNNAMED_BY_CONTENT = /^(combobox|listbox|slider|spinbutton|textbox|searchbox|progressbar|scrollbar)$/;
// Those whose text is no part of the name of what holds them, such as a button's badge or a tree's branch.
const APART = /^(status|alert|log|timer|marquee|note|img|group|toolbar|dialog|alertdialog|menu|menubar|tablist|tabpanel|tree|grid|radiogroup|navigation|progressbar)$/;

function isHidden(el) {
  const { display, visibility } = getComputedStyle(el);
  return el.getAttribute("aria-hidden") == "true" || (el.localName != "title" && (display == "none" || visibility != "visible"));
}

function labelledBy(el, skipped) {
  const ids = el.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
  const labels = ids.map((id) => el.getRootNode().getElementById?.(id)).filter(Boolean);
  return labels.map((each) => labelText(each, skipped, true)).join(" ");
}

// A label that is hidden as a whole still names its field.
function labelText(label, skipped, isReferred) {
  const how = { isReferred, isLabel: true, withHidden: ancestry(label).some(isHidden) };
  return label.getAttribute("aria-label") || words(label, skipped, how) || label.getAttribute("title") || "";
}

// An element's words as assistive technology reads them: through slots and shadow roots, and with an icon's label.
function words(el, skipped, how = {}) {
  const generated = (part) => {
    const { content, display } = getComputedStyle(el, part);
    const text = content.match(/^(?:.* \/ )?"([^\p{Co}"]*)"$/u)?.[1] ?? "";
    return display == "none" ? "" : display == "inline" || !text ? text : ` ${text} `;
  };
  const parts = [...childrenOf(el)].map((node) => {
    if (node.nodeType == 3) return node.data;
    if (node.nodeType != 1 || node == skipped || /^(style|script|template)$/.test(node.localName)) return "";
    if (!how.withHidden && isHidden(node)) return "";
    // A field inside another's label is part of its sentence.
    const held = isField(node) && !isToggle(node) && !isConfided(node) ? value(node) : null;
    const named = () => (!how.isReferred && tidy(labelledBy(node, skipped))) || node.getAttribute("aria-label") || node.getAttribute("alt");
    const isApart = !how.isLabel && APART.test(node.getAttribute("role"));
    const inside = held ?? (named() || (isApart ? "" : words(node, skipped, how)));
    const text = tidy(inside) ? inside : (node.getAttribute("title") ?? inside);
    return /^(inline|contents)$/.test(getComputedStyle(node).display) && node.localName != "br" ? text : ` ${text} `;
  });
  return generated("::before") + parts.join("") + generated("::after");
}

// What a field is called, by people and by the page's code. Any of these may say that it holds a secret.
const naming = (el) => [name(el), ...["name", "id", "autocomplete"].map((each) => el.getAttribute(each) ?? "")];

function name(el) {
  const isMute = el.isContentEditable || UNNAMED_BY_CONTENT.test(el.getAttribute("role"));
  const caption = () => el.value || { submit: "Submit", reset: "Reset" }[el.type];
  const own = isField(el) ? /^(button|submit|reset)$/.test(el.type) && caption() : !isMute && words(el);
  const names = [
    labelledBy(el, isField(el) ? el : null),
    el.getAttribute("aria-label"),
    [...(el.labels ?? [])].map((label) => labelText(label, el, false)).join(" "),
    own || "",
    el.getAttribute("alt"),
    el.getAttribute("title"),
    el.getAttribute("placeholder"),
    isField(el) ? el.name : "",
  ];
  return (names.map(tidy).find(Boolean) ?? "").slice(0, 200);
}

function value(el) {
  if (el.localName == "select") return [...el.selectedOptions].map((each) => each.label).join(", ");
  if (el.type == "file") return [...el.files].map((each) => each.name).join(", ");
  if (entry(el) && el.type != "password") return isField(el) ? el.value : el.innerText;
  if (role(el) == "slider") return el.getAttribute("aria-valuenow") ?? el.innerText;
  return role(el) == "textbox" ? el.innerText : null;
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

function describe(given, scroll) {
  if (!given.isConnected) return null;
  const el = fieldOf(given);
  if (scroll) {
    const handle = face(given);
    const { top, bottom, left, right } = handle.getBoundingClientRect();
    const inView = top >= 0 && left >= 0 && bottom <= innerHeight && right <= innerWidth;
    const hit = inView && at((left + right) / 2, (top + bottom) / 2);
    const tall = bottom - top > innerHeight && top < innerHeight / 2 && bottom > innerHeight / 2;
    if (!tall && !(hit && reaches(handle, hit))) centre(handle);
  }
  const handle = face(given);
  const place = handle.control && isToggle(el) && handle.getClientRects().length ? placeOnLabel(handle) : null;
  const box = handle.getBoundingClientRect();
  const first = handle.getClientRects()[0] ?? box; // a link may wrap
  const middle = (from, to, most) => (Math.max(from, 0) + Math.min(to, most)) / 2;
  const decisive = ({ name }) => /^(on|data-.*(id|key|amount|price|value|url|action)|form|name$)/.test(name);
  const attributes = (each) => [...each.attributes].filter(decisive).map((a) => `${a.name}=${a.value}`);
  return {
    label: name(el),
    role: role(el),
    naming: naming(el),
    value: value(el),
    enabled: !el.matches(":disabled") && !ancestry(el).some((each) => each.getAttribute("aria-disabled") == "true"),
    checked: Boolean(el.checked) || el.getAttribute("aria-checked") == "true",
    href: typeof el.href == "string" ? el.href : "",
    spot: [
      (place?.[0] ?? middle(first.left, first.right, innerWidth)) - box.left,
      (place?.[1] ?? middle(first.top, first.bottom, innerHeight)) - box.top,
    ],
    bounds: [box.left, box.top, box.width, box.height],
    border: [handle.clientLeft, handle.clientTop],
    read_only: Boolean(entry(el) && (el.readOnly || el.getAttribute("aria-readonly") == "true")),
    entry: entry(el),
    options: [...(el.localName == "select" ? el.options : [])].map((each) => [each.label, each.value, !each.matches(":disabled"), each.selected]),
    multiple: Boolean(el.multiple),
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
  // Over slotted text, the topmost element is the text's parent: the host. What draws it lies beneath.
  const inside = (root) => root?.elementsFromPoint(x, y).find((each) => each.getRootNode() == root);
  for (let inner; (inner = inside(el?.shadowRoot)); ) el = inner;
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

// Playwright dismisses a confirm() or a prompt() that nobody listens for, and says nothing of it.
// The function returned gives the question of one that was dismissed since.
function watchPrompts() {
  const own = { confirm: window.confirm, prompt: window.prompt };
  let dismissed = null;
  for (const [kind, ask] of Object.entries(own)) {
    window[kind] = (...given) => {
      const answer = ask.apply(window, given);
      if (answer === false || answer === null) dismissed = String(given[0] ?? "");
      return answer;
    };
  }
  return async () => {
    await new Promise((done) => setTimeout(done));
    Object.assign(window, own);
    return dismissed;
  };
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
