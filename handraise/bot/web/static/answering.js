// A request's form: its buttons say what they would send, and stay where they are.

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function showEdits() {
  if (!one(".as-changed")) return;
  const edited = all("[data-initial]").some((control) => control.value !== control.dataset.initial);
  one(".as-asked").hidden = edited;
  one(".as-changed").hidden = !edited;
}

function showCorrection() {
  if (!one("#x")) return;
  const [x, y] = [one("#x").value.trim(), one("#y").value.trim()];
  const picked = /^\d+ \d+$/.test(`${x} ${y}`);
  for (const pin of all(".pin, .preview")) pin.toggleAttribute("hidden", !picked);
  if (picked) for (const part of all(".pin path")) part.setAttribute("d", `M${x} ${y}h.01`);
  for (const words of all(".corrected")) words.hidden = !picked && !one("#label").value.trim();
}

function show() {
  showEdits();
  showCorrection();
}

for (const type of ["input", "restored"]) document.addEventListener(type, show);
show();

document.addEventListener("click", (event) => {
  const canvas = event.target.closest(".picking .canvas");
  if (!canvas) return;
  const box = canvas.getBoundingClientRect();
  const pixel = (share, size) => Math.max(0, Math.min(size - 1, Math.floor(share * size)));
  one("#x").value = pixel((event.clientX - box.left) / box.width, canvas.dataset.width);
  one("#y").value = pixel((event.clientY - box.top) / box.height, canvas.dataset.height);
  one("#x").dispatchEvent(new Event("input", { bubbles: true }));
  setTimeout(() => one("#zoom").close(), 350);
});

// A live update scrolls the page to keep the buttons in place. If one has still moved or is new, a press
// that follows within a second was aimed at what was there before.

const buttons = () => new Map(all("#answer [name=verdict]").map((each) => [`${each.value} ${each.closest("details") ? 1 : 0}`, each.getBoundingClientRect().top]));
let before;
let movedAt = -Infinity;

document.addEventListener("fetched", () => (before = buttons()));
document.addEventListener("updated", () => {
  const [name, top] = [...buttons()][0] ?? [];
  if (before?.has(name) && before.get(name) < innerHeight) scrollBy(0, top - before.get(name));
  if (before && [...buttons()].some(([name, top]) => top < innerHeight && !(Math.abs(top - before.get(name)) < 8))) movedAt = performance.now();
  before = undefined;
});
document.addEventListener(
  "click",
  (event) => {
    // A key goes to the button that has the focus, wherever that is.
    if (!event.target.closest("#answer [name=verdict]") || !one("#moved") || event.detail === 0) return;
    one("#moved").hidden = event.timeStamp - movedAt > 1000;
    if (!one("#moved").hidden) event.preventDefault();
  },
  true,
);
