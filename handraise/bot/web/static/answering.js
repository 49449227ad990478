// A request's form: its buttons say what they would send.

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

// Where a secret was typed and could not be kept, a yes would go without it. The first press leads there instead.
document.addEventListener("click", (event) => {
  const lost = event.target.closest("[name=verdict]:is([value=yes], [value=grant])") && one(".retype:not([hidden], .told)");
  if (!lost) return;
  event.preventDefault();
  lost.classList.add("told");
  one("[data-secret]", lost.parentElement).focus();
});
