// Fields as people work them: pickers, rows of boxes, and what was typed in confidence.

const PICKED = /^(date|datetime-local|month|week|time|color)$/;

// What a press would open outside the page, where no picture of the page shows it.
function picker(el) {
  if (el.disabled || el.readOnly) return null;
  const facts = { text: name(el), value: el.value, options: [] };
  if (el.localName == "input" && PICKED.test(el.type)) return { ...facts, kind: el.type };
  if (el.localName != "select" || el.multiple || el.size > 1) return null;
  const label = (option) => [option.closest("optgroup")?.label, option.label].filter(Boolean).join(": ").slice(0, 200);
  const options = [...el.options].slice(0, 2000).map((each) => [label(each), !each.matches(":disabled, [hidden]")]);
  return { ...facts, kind: "select", value: String(el.selectedIndex), options };
}

// Whether a press there reaches neither a frame nor a picker.
function isPlain(x, y) {
  const el = at(x, y);
  return !el || !(el.matches("iframe, frame, object, embed") || picker(el));
}

// Each field that holds something confidential, and what. It is covered for as long as it holds that.
const confided = new WeakMap();
const typedIn = new Set();
const isConfided = (el) => confided.get(el) === el.value;

function noteTyping(event) {
  const [el] = event.composedPath();
  if (entry(el) == "keys" && (event.type == "input" || event.key?.length == 1)) typedIn.add(el);
}

function watchTyping(isOn) {
  for (const kind of ["keydown", "input"]) (isOn ? addEventListener : removeEventListener)(kind, noteTyping, true);
  if (isOn) return;
  for (const el of typedIn) confided.set(el, el.value);
  typedIn.clear();
}

const fieldOf = (handle) => handle.control ?? handle; // a label stands for its field
const isToggle = (el) => el.localName == "input" && /^(checkbox|radio)$/.test(el.type);

// Whether Playwright can put text into it, and if so, whether a person would type that or pick it.
function entry(el) {
  if (el.isContentEditable || el.localName == "textarea") return "keys";
  if (el.localName != "input") return "";
  return PICKED.test(el.type) || el.type == "range" ? "whole" : /textbox|password/.test(INPUTS[el.type] ?? "textbox") ? "keys" : "";
}

function middleOf(el) {
  const { left, top, right, bottom } = el.getBoundingClientRect();
  return [(left + right) / 2, (top + bottom) / 2];
}

// What a person presses for it. A styled checkbox is hidden, or lies under its label.
function face(handle) {
  if (!isToggle(handle) || at(...middleOf(handle)) == handle) return handle;
  const isDrawn = (label) => label.checkVisibility({ visibilityProperty: true }) && label.getBoundingClientRect().width > 1;
  return [...handle.labels].find(isDrawn) ?? handle;
}

// A place on a checkbox's label that is not a link in its text.
function placeOnLabel(label) {
  const box = label.getClientRects()[0];
  const across = [0.5, 0.02, 0.98, 0.25, 0.75].map((part) => [box.left + part * box.width, box.top + box.height / 2]);
  return [middleOf(label.control), ...across].find((place) => {
    const hit = at(...place);
    return hit && holds(label, hit) && !otherControl(label, hit);
  });
}

// The boxes of one code or number: side by side, and alike.
function isTwin(one, other) {
  const [a, b] = [one, other].map((each) => each.getBoundingClientRect());
  const isNear = ancestry(one).slice(1, 6).some((each) => holds(each, other));
  const isAlike = one.localName == "input" && other.localName == "input" && entry(other) == "keys" && !other.readOnly;
  return isAlike && isNear && Math.abs(a.top - b.top) < 4 && b.left > a.left && Math.max(a.width, b.width) < 160;
}

function nextBox(box) {
  const rows = ancestry(box).slice(1, 6).map((each) => [...each.querySelectorAll("input")]);
  return rows.flat().find((each) => each.maxLength == 1 && isTwin(box, each));
}

// Follows a text as it is typed key by key, through however many boxes take it.
function typing(handle) {
  const boxes = [fieldOf(handle)];
  const read = (el) => (isField(el) ? el.value : el.innerText);
  return {
    // Whether the next key would go where it belongs, and not to whatever else has taken the focus.
    async isReady(isFirst) {
      if (!isFirst) await new Promise((done) => setTimeout(done));
      const last = boxes.at(-1);
      let now = focused();
      if (now == last && !isFirst && last.maxLength == 1 && last.value) (now = nextBox(last))?.focus();
      if (now == last || (now?.isContentEditable && holds(now, last))) return true;
      if (isFirst || !now || !isTwin(last, now)) return false;
      boxes.push(now);
      now.select();
      confided.set(last, last.value);
      return true;
    },
    // Null if the page has taken the field away, as it does when a code is complete.
    held() {
      if (boxes.length > 1) confided.set(boxes.at(-1), boxes.at(-1).value);
      return boxes.every((each) => each.isConnected) ? boxes.map(read) : null;
    },
  };
}

// Whether all that lies over a field is its own decoration, and no dialog or backdrop.
function isOpenToKeys(handle) {
  const [el, hit] = [fieldOf(handle), at(...middleOf(handle))];
  if (!hit || !el.checkVisibility({ visibilityProperty: true })) return false;
  const isSnug = (wrapper) => wrapper.getBoundingClientRect().height < el.getBoundingClientRect().height + 48;
  return ancestry(el).slice(0, 4).some((wrapper) => isSnug(wrapper) && holds(wrapper, hit) && !wrapper.matches("body, html"));
}
