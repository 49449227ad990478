// The queue. A row never changes its place or leaves by itself, and every tick is kept or accounted for.

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const form = one("#bulk");
const rows = () => all("#queue .row");
const idsOf = (elements) => elements.map((each) => each.id);
const say = (name, count) => form.dataset[name].replace("#", count);

// Ticks. One is "id:revision", so a request that was edited loses its tick.

const ticked = () => all("[name=pick]:checked").map((pick) => pick.value);
const requestOf = (tick) => tick.split(":")[0];
let dropped = []; // ticks whose box has gone, and of which no result has told yet
let noted = []; // the ticks that the note was written for
let lastRow = ""; // the row that last had the focus

function tick(ticks) {
  const unsent = form.dataset.unsent?.split(" ") ?? [];
  for (const pick of all("[name=pick]")) {
    pick.disabled = unsent.includes(pick.value);
    pick.checked = !pick.disabled && ticks.includes(pick.value);
  }
  const kept = ticked();
  dropped = [...new Set([...dropped, ...ticks])].filter((each) => !kept.some((other) => requestOf(other) === requestOf(each)));
  form.dataset.wanted = dropped.map(requestOf).join(" ");
  showSelection();
}

function showSelection() {
  const [picks, ticks] = [all("[name=pick]:enabled"), ticked()];
  const [counter, everything, note] = [one("#picked"), one("#pick-all"), one("#note")];
  if (!counter) return;
  counter.textContent = say("selected", ticks.length) + (dropped.length ? ` · ${say("dropped", dropped.length)}` : "");
  if (everything) {
    everything.checked = ticks.length > 0 && ticks.length === picks.length;
    everything.indeterminate = ticks.length > 0 && ticks.length < picks.length;
    everything.disabled = !picks.length;
  }
  if (!ticks.some((each) => noted.includes(each))) note.value = "";
  noted = ticks;
}

function showResult(...content) {
  one("#result div").replaceChildren(...content);
  one("#result").hidden = !content.length;
}

function warn(text, links = []) {
  const notice = Object.assign(document.createElement("div"), { className: "notice warn", role: "status" });
  for (const line of [text, ...links]) notice.appendChild(document.createElement("p")).append(line);
  showResult(notice);
}

// With no tick left there will be no press, whose result would have told of these.
function tellOfDropped() {
  if (sending || !dropped.length || ticked().length) return;
  const link = (id) => {
    const row = document.getElementById(id) ?? drawn.get(id);
    const words = row ? `${one(".row-title", row).textContent} — ${(one(".outcome, .row:has([name=pick]:disabled) .unsent", row) ?? one(".changed-tag", row)).textContent}` : id;
    return Object.assign(document.createElement("a"), { href: `${form.dataset.requests}/${id}`, textContent: words });
  };
  warn(say("allDropped", dropped.length), dropped.map(requestOf).map(link));
  dropped = [];
}

const focusRow = (id) => document.getElementById(id)?.querySelector(".row-title").focus({ preventScroll: true });

function keepClearOfTheBar() {
  const row = document.activeElement.closest(".row");
  const hidden = row && row.getBoundingClientRect().bottom - one(".dock").getBoundingClientRect().top;
  if (hidden > 0) scrollBy(0, hidden + 4);
}

// Live updates.

const listedIn = (queue) => queue.dataset.listed.split(" ").filter(Boolean);
let latest; // the queue as the service last drew it
let drawn = new Map(); // its rows, and those that it was asked for besides
let sources; // the HTML that each row on the page was made from
let known; // the requests that this view had, on any page, when she last asked for it

const arrivals = () => listedIn(latest).filter((id) => !known.has(id) && !document.getElementById(id));

function beginAfresh() {
  sources = new Map(rows().map((row) => [row.id, row.outerHTML]));
  known = new Set(listedIn(one("#queue")));
}

function changeInPlace(row, fresh) {
  if (sources.get(row.id) === fresh.outerHTML) return;
  sources.set(row.id, fresh.outerHTML);
  const [copy, hadFocus] = [document.importNode(fresh, true), row.contains(document.activeElement) && document.activeElement.id];
  copy.style.minHeight = `${row.getBoundingClientRect().height}px`;
  copy.dataset.revision = row.dataset.revision;
  // New values cannot be ticked until she has asked for the list again.
  if (fresh.dataset.revision !== row.dataset.revision && !copy.matches(".settled")) {
    copy.classList.add("changed");
    one("[name=pick]", copy)?.remove();
  }
  row.replaceWith(copy);
  if (!hadFocus) return;
  if (document.getElementById(hadFocus)) document.getElementById(hadFocus).focus({ preventScroll: true });
  else focusRow(row.id);
}

function take(fresh) {
  latest = one("#queue", fresh);
  drawn = new Map([...all(".row", latest), ...all(".row", one("#kept", fresh).content)].map((row) => [row.id, row]));
}

function follow(fresh) {
  take(fresh);
  if (!rows().length) return redraw();
  const [ticks, listed] = [ticked(), new Set(listedIn(latest))];
  for (const row of rows()) {
    if (drawn.has(row.id)) changeInPlace(row, drawn.get(row.id));
    else one("[name=pick]", row)?.remove();
  }
  // One that leaves and comes back, as after an edit at a later stage, is new again.
  known = new Set([...known].filter((id) => listed.has(id)));
  const [button, count] = [one("#show-new"), arrivals().length];
  const isOutdated = rows().some((row) => !listed.has(row.id) || row.matches(".changed")) || all(".row", latest).some((row) => !document.getElementById(row.id));
  button.textContent = count ? say("new", count) : say("refresh");
  button.hidden = !count && !isOutdated;
  if (one("#total")) one("#total").textContent = one("#total", latest)?.textContent ?? "";
  one("#pager").replaceWith(document.importNode(one("#pager", latest), true));
  tick(ticks);
  tellOfDropped();
}

// Draws the page anew. New requests from other pages go on top, and ticked ones that have left it stay at its end.
function redraw(arrived = []) {
  const [ticks, hadFocus] = [ticked(), one("#queue").contains(document.activeElement)];
  const guests = (ids) => ids.filter((id) => drawn.has(id) && !latest.contains(drawn.get(id))).map((id) => document.importNode(drawn.get(id), true));
  one("#queue").replaceWith(document.importNode(latest, true));
  one("#queue .rows")?.prepend(...guests(arrived));
  one("#queue .rows")?.append(...guests(ticks.map(requestOf)).filter((row) => one("[name=pick]", row)));
  beginAfresh();
  document.body.style.minHeight = "";
  tick(ticks);
  tellOfDropped();
  const news = rows().filter((row) => arrived.includes(row.id));
  for (const row of news) row.classList.add("arrived");
  if (news.length || hadFocus) focusRow((news[0] ?? document.getElementById(lastRow) ?? one(".row"))?.id);
  news[0]?.scrollIntoView({ block: "nearest" });
}

async function load(url, wanted, options = {}) {
  const response = await fetch(url, { ...options, headers: { ...options.headers, "X-Shown": [...new Set(wanted)].join(" ") } });
  if (new URL(response.url).pathname.endsWith("/sign-in")) {
    location.assign(response.url);
    throw new Error("signed out");
  }
  return [response, new DOMParser().parseFromString(await response.text(), "text/html")];
}

async function showNew() {
  const arrived = arrivals().slice(0, 50);
  const wanted = [...ticked().map(requestOf), ...arrived];
  if (wanted.some((id) => !drawn.has(id))) {
    try {
      take((await load(location.href, wanted, { headers: { "X-Live": "1" } }))[1]);
    } catch {
      return document.dispatchEvent(new Event("outdated"));
    }
  }
  redraw(arrived);
  document.dispatchEvent(new Event("updated"));
}

// A bulk answer is sent from here, so that the list stays as it stands whatever comes of it.

let sending = false;
let unanswered; // the ticks of a press to which no reply came

async function send(event) {
  event.preventDefault();
  if (sending) return;
  sending = true;
  const [ticks, body] = [ticked(), new URLSearchParams(new FormData(form))];
  body.set("verdict", event.submitter.value);
  for (const each of dropped) body.append("dropped", each);
  try {
    const [response, fresh] = await load(form.action, idsOf(rows()), { method: "POST", body });
    const notice = one("#notices, main [role=alert]", fresh);
    if (!notice) throw new Error("not from the service");
    document.dispatchEvent(new Event("changing"));
    if (one("#queue", fresh)) follow(fresh);
    if (response.ok) dropped = [];
    showSelection();
    notice.classList.add("notice", ...(response.ok ? [] : ["no"]));
    showResult(document.importNode(notice, true));
    if (!ticked().length) focusRow(lastRow);
    document.dispatchEvent(new Event("updated"));
    keepClearOfTheBar();
  } catch {
    unanswered = ticks;
    one("#unknown").hidden = false;
  } finally {
    sending = false;
    document.dispatchEvent(new Event("outdated"));
  }
}

function tellOfUnanswered() {
  if (!unanswered) return;
  dropped = dropped.filter((each) => !unanswered.includes(each));
  warn(say("backOnline", unanswered.filter((each) => ticked().includes(each)).length));
  one("#unknown").hidden = true;
  unanswered = undefined;
  showSelection();
}

// Leaving and coming back.

function memory() {
  const query = new URLSearchParams(location.search);
  const place = ["view", "order", "q", "agent", "risk", "cursor"].map((name) => form.dataset[name] ?? query.get(name) ?? "");
  return `handraise-queue ${JSON.stringify([form.dataset.person, ...place])}`;
}

function remember() {
  const result = one("#result").hidden ? "" : one("#result div").innerHTML;
  try {
    sessionStorage.setItem(memory(), JSON.stringify({ ticks: ticked(), dropped, row: lastRow, note: one("#note")?.value, result, since: performance.timeOrigin, at: Date.now() }));
  } catch {
    // Some browsers inside chat apps have no storage.
  }
}

function recall() {
  try {
    const kept = JSON.parse(sessionStorage.getItem(memory()));
    if (Date.now() - kept.at > 3600_000 || kept.since < localStorage.getItem("handraise-signed-out")) return;
    if (kept.result) showResult(...new DOMParser().parseFromString(kept.result, "text/html").body.children);
    if (one("#note")) one("#note").value = kept.note ?? "";
    [dropped, noted] = [kept.dropped, kept.ticks];
    tick(kept.ticks);
    if (dropped.length) document.dispatchEvent(new Event("outdated"));
    focusRow(kept.row);
    document.getElementById(kept.row)?.scrollIntoView({ block: "nearest" });
  } catch {
    // There is nothing to recall.
  }
}

if (form) {
  beginAfresh();
  document.addEventListener("fetched", ({ detail }) => {
    follow(detail);
    tellOfUnanswered();
  });
  document.addEventListener("restored", () => {
    tick(ticked());
    if (dropped.length) document.dispatchEvent(new Event("outdated"));
  });
  form.addEventListener("submit", send);
  form.addEventListener("change", ({ target }) => {
    if (target.id === "pick-all") for (const pick of all("[name=pick]:enabled")) pick.checked = target.checked;
    tick(ticked());
    keepClearOfTheBar();
  });
  form.addEventListener("focusin", ({ target }) => {
    lastRow = target.closest(".row")?.id ?? lastRow;
    // Not for a pointer, whose click would then end on another row.
    if (target.matches(":focus-visible")) requestAnimationFrame(keepClearOfTheBar);
  });
  form.addEventListener("click", ({ target }) => {
    if (target.closest("#show-new")) showNew();
    if (target.closest("#result button")) showResult();
  });
  // A height that was held for one width is of no use at another.
  let width = innerWidth;
  addEventListener("resize", () => {
    if (width !== innerWidth) for (const row of rows()) row.style.minHeight = "";
    width = innerWidth;
  });
  addEventListener("pagehide", remember);
  addEventListener("pageshow", ({ persisted }) => persisted || recall());
  showSelection();
}
