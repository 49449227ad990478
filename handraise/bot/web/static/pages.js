// Every page works without this. It adds local times, live updates, keys and the screenshot's zoom.

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const main = one("main");
document.documentElement.classList.add("js");

// Times, in the viewer's zone and by the bot's clock.

const language = document.documentElement.lang;
const locale = navigator.languages.find((each) => each.startsWith(language.slice(0, 2))) ?? language;
const exact = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "short" });
const full = new Intl.DateTimeFormat(locale, { dateStyle: "full", timeStyle: "long" });
const relative = new Intl.RelativeTimeFormat(locale, { numeric: "auto", style: "short" });
const skew = document.body.dataset.now * 1000 - Date.now();

function ago(moment) {
  const seconds = (moment - Date.now() - skew) / 1000;
  const [unit, size] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, size]) => -seconds >= size) ?? [];
  return unit ? relative.format(Math.trunc(seconds / size), unit) : relative.format(0, "second");
}

function showTimes() {
  for (const time of all("time")) {
    const moment = new Date(time.dateTime);
    time.textContent = time.dataset.style === "relative" ? ago(moment) : exact.format(moment);
    time.title = full.format(moment);
  }
}

// Selection.

function showSelection() {
  const picks = all("[name=pick]");
  const count = picks.filter((pick) => pick.checked).length;
  const [counter, everything] = [one("#picked"), one("#pick-all")];
  if (counter) counter.textContent = counter.dataset.sentence.replace("#", count);
  if (everything) {
    everything.checked = count > 0 && count === picks.length;
    everything.indeterminate = count > 0 && count < picks.length;
    everything.disabled = !picks.length;
  }
}

document.addEventListener("change", ({ target }) => {
  if (target.id === "pick-all") for (const pick of all("[name=pick]")) pick.checked = target.checked;
  if (target.matches("[data-submits]")) target.form.submit();
  showSelection();
});

// The button says when it would approve something other than what was asked.

function showEdits() {
  if (!one(".as-changed")) return;
  const edited = all("[data-initial]").some((control) => control.value !== control.dataset.initial);
  one(".as-asked").hidden = edited;
  one(".as-changed").hidden = !edited;
}

for (const type of ["input", "restored"]) document.addEventListener(type, showEdits);

// A double click would lose the race against itself.

let submittedAt = -Infinity;

addEventListener("pageshow", () => (submittedAt = -Infinity));

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (event.timeStamp - submittedAt < 3000) event.preventDefault();
  else submittedAt = event.timeStamp;
});

// Live updates. A region is replaced when its data-live value changes or, if it has none, its HTML.

const stateOf = (region) => region.dataset.live || region.innerHTML;
const shown = new Map(all("[data-live]").map((region) => [region.id, stateOf(region)]));

function update(fresh) {
  const { revision, open } = one("main", fresh).dataset;
  // New values never slip in under a finger that is on its way to Approve.
  if (open !== undefined && revision !== main.dataset.revision) {
    one("#stale").hidden = false;
    return;
  }
  if (one("#stale")) one("#stale").hidden = true;
  const focused = document.activeElement.id;
  // A box's id holds the revision, so a request that was edited loses its tick.
  const ticked = all("[name=pick]:checked").map((pick) => pick.id);
  for (const region of all("[data-live]", fresh)) {
    if (shown.get(region.id) === stateOf(region)) continue;
    shown.set(region.id, stateOf(region));
    document.getElementById(region.id)?.replaceWith(region.cloneNode(true));
    document.getElementById(region.id)?.dispatchEvent(new Event("replaced", { bubbles: true }));
  }
  for (const pick of all("[name=pick]")) pick.checked = ticked.includes(pick.id);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  document.title = fresh.title;
  showTimes();
  showSelection();
}

let refreshing = false;
let owed = false;

async function refresh() {
  owed = true;
  if (refreshing) return;
  refreshing = true;
  while (owed) {
    owed = false;
    try {
      const response = await fetch(location.href, { headers: { "X-Live": "1" } });
      if (response.redirected || [403, 404].includes(response.status)) return location.assign(response.url);
      if (response.ok) update(new DOMParser().parseFromString(await response.text(), "text/html"));
      one("#offline").hidden = response.ok;
    } catch {
      one("#offline").hidden = false;
    }
  }
  refreshing = false;
}

let hints;
let poll;

// A browser allows six connections to a host, so a tab in the background polls instead.
function listen() {
  hints?.close();
  clearInterval(poll);
  if (!document.hidden) {
    hints = new EventSource(main.dataset.hints);
    hints.onmessage = hints.onerror = refresh;
  }
  poll = setInterval(() => {
    if (document.hidden) refresh();
    else if (hints.readyState === EventSource.CLOSED) listen();
  }, 15000);
}

if (main.dataset.hints) {
  listen();
  document.addEventListener("visibilitychange", listen);
  addEventListener("pagehide", () => hints?.close());
}

// Dialogs, and the screenshot.

function pickPoint(event, canvas) {
  const box = canvas.getBoundingClientRect();
  const [across, down] = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
  const pixel = (share, size) => Math.max(0, Math.min(size - 1, Math.floor(share * size)));
  one("#x").value = pixel(across, canvas.dataset.width);
  one("#y").value = pixel(down, canvas.dataset.height);
  one("#x").dispatchEvent(new Event("input", { bubbles: true }));
  const pin = one(".pin", canvas);
  Object.assign(pin.style, { left: `${across * 100}%`, top: `${down * 100}%` });
  pin.hidden = false;
  setTimeout(() => one("#zoom").close(), 350);
}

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
  } else if (canvas && target.closest(".picking")) pickPoint(event, canvas);
  else if (canvas || target.closest("[data-magnifies]")) magnify(event, canvas);
  if (!target.closest(".account")) one(".account")?.removeAttribute("open");
});

// Keys. No single letter decides anything: it only moves to the button.

function step(by) {
  const titles = all(".row-title");
  const at = titles.findIndex((title) => title.closest(".row").contains(document.activeElement));
  titles[Math.max(0, Math.min(titles.length - 1, at + by))].focus();
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.isComposing || one("dialog[open]")) return;
  const typing = target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
  const control = all("[data-key]").find((each) => each.dataset.key === key);
  // Someone who is correcting the agent, or is on Reject, does not mean yes.
  if (key === "Enter" && target.matches("#answer details input")) one("#answer details [name=verdict]").click();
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

showTimes();
showSelection();
showEdits();
one("#tabs")?.scrollTo((one("#tabs [aria-current]")?.offsetLeft ?? 0) - innerWidth / 2, 0);
setInterval(showTimes, 30000);
