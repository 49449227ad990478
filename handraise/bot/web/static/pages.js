// Every page works without its scripts, which talk to each other by events. This one adds dialogs and keys.

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
document.documentElement.classList.add("js");

// Filters apply once they are picked. An arrow key only passes through a choice, so that waits for Enter.

let isKeyDown = false;

document.addEventListener("keydown", ({ key, target }) => {
  if (!target.matches("[data-submits]")) return;
  if (key === "Enter" && one(".unapplied")) target.form.submit();
  isKeyDown = key !== "Enter";
  setTimeout(() => (isKeyDown = false));
});
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-submits]")) return;
  if (isKeyDown) one("button", target.form).className = "unapplied";
  else target.form.submit();
});

// The way back to a list leads to the filter and the page that it was left at.

try {
  if (one("#tabs [aria-current]")) sessionStorage.setItem(`handraise-place ${location.pathname}`, location.search);
  const leadBack = () => all("a[data-key=u]").forEach((link) => (link.search ||= sessionStorage.getItem(`handraise-place ${link.pathname}`) ?? ""));
  document.addEventListener("updated", leadBack);
  leadBack();
} catch {
  // Some browsers inside chat apps have no storage.
}

// A double click would lose the race against itself, and a press with no network would leave the page.

let submittedAt = -Infinity;

addEventListener("pageshow", () => (submittedAt = -Infinity));
document.addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.method !== "post") return;
  one("#unsent").hidden = navigator.onLine && one("#offline").hidden;
  if (!one("#unsent").hidden || event.timeStamp - submittedAt < 3000) event.preventDefault();
  else submittedAt = event.timeStamp;
});

// Dialogs, and the screenshot's zoom.

function magnify(event, canvas) {
  const before = one(".canvas").getBoundingClientRect();
  one("#zoom").classList.toggle("magnified");
  if (!canvas) return;
  // Keep what was clicked under the pointer.
  const after = canvas.getBoundingClientRect();
  const scale = after.width / before.width;
  one(".pan").scrollBy(
    after.left + (event.clientX - before.left) * scale - event.clientX,
    after.top + (event.clientY - before.top) * scale - event.clientY,
  );
}

document.addEventListener("click", (event) => {
  const { target } = event;
  const [opener, canvas] = [target.closest("[data-opens]"), target.closest(".canvas")];
  if (opener) {
    event.preventDefault();
    const dialog = document.getElementById(opener.dataset.opens);
    dialog.classList.toggle("picking", "picks" in opener.dataset);
    dialog.showModal();
  } else if ((canvas && !target.closest(".picking")) || target.closest("[data-magnifies]")) magnify(event, canvas);
  if (!target.closest(".account")) one(".account")?.removeAttribute("open");
});

// Keys. No single letter decides anything: it only moves to the button.

let lastTitle; // the address of the row that last had the focus, which an update may have replaced

document.addEventListener("focusin", ({ target }) => (lastTitle = target.closest(".row")?.querySelector(".row-title")?.href ?? lastTitle));

function step(by) {
  const titles = all(".row-title");
  const at = titles.findIndex((title) => title.href === lastTitle);
  const next = at < 0 ? titles.findIndex((title) => title.getBoundingClientRect().top > 0) : at + by;
  titles[Math.max(0, Math.min(titles.length - 1, next))].focus();
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.isComposing || one("dialog[open]")) return;
  const typing = target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
  const control = all("[data-key]").find((each) => each.dataset.key === key && !each.hidden);
  // Someone who is correcting the agent, or is on Reject, does not mean yes.
  if (key === "Enter" && target.matches("#answer details input")) target.closest("details").querySelector("[name=verdict]").click();
  else if (key === "Enter" && (event.ctrlKey || event.metaKey)) {
    if (!target.closest("#answer") || target.matches("details *, button:not([value=yes])")) return;
    one("#answer [value=yes][name=verdict]")?.click();
  } else if (key === "Escape" && typing) target.blur();
  else if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  else if ((key === "j" || key === "k") && one(".row-title")) step(key === "j" ? 1 : -1);
  else if (key === "x") target.closest(".row")?.querySelector("[name=pick]")?.click();
  else if (!control) return;
  else if (control.matches("[data-focus-only], textarea, select, input:not([type=checkbox])")) {
    control.focus();
    if (control.matches("input")) control.select();
  } else control.click();
  event.preventDefault();
});

one("#tabs")?.scrollTo((one("#tabs [aria-current]")?.offsetLeft ?? 0) - innerWidth / 2, 0);
// What a press came to must be in view, wherever the browser has scrolled the page to.
if (one("#notices") && !one("[autofocus][aria-invalid]")) addEventListener("pageshow", () => scrollTo(0, 0), { once: true });
