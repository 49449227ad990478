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

// Each field that holds something confidential, and what. It is covered for as long as it holds that.
const confided = new WeakMap();
const typedIn = new Set();
const isConfided = (el) => confided.get(el) === el.value;

function noteTyping(event) {
  if (event.type == "input" || event.key?.length == 1) typedIn.add(event.composedPath()[0]);
}

function watchTyping(isOn) {
  for (const kind of ["keydown", "input"]) (isOn ? addEventListener : removeEventListener)(kind, noteTyping, true);
  if (isOn) return;
  for (const el of typedIn) confided.set(el, el.value);
  typedIn.clear();
}
