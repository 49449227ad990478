// Live updates. A region is replaced when its data-live value changes or, if it has none, its HTML.
// The queue has no such region: it hears "fetched", and changes its rows where they stand.
// "changing" comes before any change that the person did not ask for, and "updated" after every change.

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const main = one("main");
const stateOf = (region) => region.dataset.live || region.innerHTML;
const shown = new Map(all("[data-live]").map((region) => [region.id, stateOf(region)]));

function update(fresh) {
  const { revision, open, standing } = one("main", fresh).dataset;
  // New values never slip in under a finger that is on its way to Approve.
  if (open !== undefined && revision !== main.dataset.revision) {
    one("#stale").hidden = false;
    return;
  }
  if (one("#stale")) one("#stale").hidden = true;
  const focused = document.activeElement.id;
  document.dispatchEvent(new Event("changing"));
  // What a press came to was said of the request as it then stood.
  if (standing !== main.dataset.standing) one("#notices:not(.no)")?.remove();
  document.dispatchEvent(new CustomEvent("fetched", { detail: fresh }));
  for (const region of all("[data-live]", fresh)) {
    if (shown.get(region.id) === stateOf(region)) continue;
    shown.set(region.id, stateOf(region));
    document.getElementById(region.id)?.replaceWith(region.cloneNode(true));
    document.getElementById(region.id)?.dispatchEvent(new Event("replaced", { bubbles: true }));
  }
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  document.title = fresh.title;
  document.dispatchEvent(new Event("updated"));
}

let refreshing = false;
let owed = false;

async function refresh() {
  owed = true;
  if (refreshing) return;
  refreshing = true;
  while (owed) {
    owed = false;
    const started = performance.now();
    try {
      const rows = [...all("#queue .row").map((row) => row.id), one("#bulk")?.dataset.wanted].join(" ");
      const response = await fetch(location.href, { headers: { "X-Live": "1", "X-Shown": rows } });
      if (response.redirected || [403, 404].includes(response.status)) return location.assign(response.url);
      if (response.ok) update(new DOMParser().parseFromString(await response.text(), "text/html"));
      one("#offline").hidden = response.ok;
      if (response.ok) one("#unsent").hidden = true;
    } catch {
      one("#offline").hidden = false;
    }
    // A page that is slow to draw must not keep the bot busy.
    await new Promise((resolve) => setTimeout(resolve, Math.min(3 * (performance.now() - started), 10000)));
  }
  refreshing = false;
}

document.addEventListener("outdated", refresh);
addEventListener("online", () => (main.dataset.hints || "polls" in main.dataset) && refresh());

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
  addEventListener("pageshow", ({ persisted }) => persisted && listen());
} else if ("polls" in main.dataset) {
  // A personal link has no session to hear hints with.
  setInterval(() => document.hidden || refresh(), 10000);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
}
