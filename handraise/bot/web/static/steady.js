// When a page changes by itself, it scrolls so that what the person is aiming at stays where it is. If a control
// has still moved, or is new, a press on it within a second was aimed at what was there before.

const all = (selector) => [...document.querySelectorAll(selector)];
const GUARDED = "#answer [name=verdict], .row button, .row [name=pick], .bulk-bar button, #failures button, [data-guarded]";
const topOf = (element) => element.getBoundingClientRect().top;
const isInView = (element) => element.offsetParent && element.getBoundingClientRect().bottom > 0 && topOf(element) < innerHeight;

// An update puts copies in the place of elements, so they are known by what they stand for.
function nameOf(element) {
  if (element.id) return element.id;
  const subject = element.closest(".row")?.id ?? element.form?.elements.request?.value;
  return [element.form?.getAttribute("action"), subject, element.name, element.value, !element.closest("details")].join(" ");
}

const places = () => new Map(all(`${GUARDED}, .row[id]`).filter((each) => each.offsetParent).map((each) => [nameOf(each), topOf(each)]));

let pointer; // where the mouse rests, or a finger last touched, unless a key was pressed since
let before;
let aims;
const movedAt = new Map();

for (const type of ["pointermove", "pointerdown"]) addEventListener(type, (event) => (pointer = [event.clientX, event.clientY]));
addEventListener("keydown", () => (pointer = undefined));

document.addEventListener("changing", () => {
  const aimed = pointer ? document.elementFromPoint(...pointer) : document.activeElement;
  const likely = [aimed?.closest(GUARDED), aimed?.closest(".row[id]"), ...all("#answer [name=verdict], .row[id]")];
  [before, aims] = [places(), likely.filter((each) => each && isInView(each)).map(nameOf)];
  // A page that got shorter would scroll by itself.
  document.body.style.minHeight = `${scrollY + innerHeight}px`;
});

document.addEventListener("updated", () => {
  if (!before) return;
  const after = places();
  const aim = aims.find((name) => after.has(name));
  const shift = aim ? after.get(aim) - before.get(aim) : 0;
  if (shift) {
    document.body.style.minHeight = `${scrollY + shift + innerHeight}px`;
    scrollBy(0, shift);
  }
  for (const [name, top] of places()) {
    if (top < innerHeight && !(Math.abs(top - before.get(name)) < 8)) movedAt.set(name, performance.now());
  }
  before = undefined;
});

addEventListener("resize", () => (document.body.style.minHeight = ""));

document.addEventListener(
  "click",
  (event) => {
    const control = event.target.closest(GUARDED) ?? event.target.closest("label")?.control;
    // A key goes to the control that has the focus, wherever that is.
    if (!control?.matches(GUARDED) || event.detail === 0) return;
    const hasMoved = event.timeStamp - (movedAt.get(nameOf(control)) ?? -Infinity) < 1000;
    document.getElementById("moved").hidden = !hasMoved;
    if (!hasMoved) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);
