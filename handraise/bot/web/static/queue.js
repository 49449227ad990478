// The queue. A row never moves or leaves by itself, and ticks and the focus outlive all but a changed request.

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const form = one("#bulk");
const memory = `handraise-queue ${location.search}`;
const parse = (text) => new DOMParser().parseFromString(text, "text/html");
const ticked = () => all("[name=pick]:checked").map((pick) => pick.id);
let latest; // the queue as the bot last drew it
let lastRow = ""; // the row that last had the focus

function tick(ids) {
  // A box's id holds the revision, so a request that was edited loses its tick.
  for (const pick of all("[name=pick]")) pick.checked = ids.includes(pick.id);
  showSelection();
}

function showSelection() {
  const [picks, count] = [all("[name=pick]"), ticked().length];
  const [counter, everything] = [one("#picked"), one("#pick-all")];
  if (counter) counter.textContent = counter.dataset.sentence.replace("#", count);
  if (everything) {
    everything.checked = count > 0 && count === picks.length;
    everything.indeterminate = count > 0 && count < picks.length;
    everything.disabled = !picks.length;
  }
}

const focusRow = (id) => one(".row-title", document.getElementById(id) ?? document.createElement("p"))?.focus({ preventScroll: true });

function keepClearOfTheBar() {
  const row = document.activeElement.closest(".row");
  const hidden = row && row.getBoundingClientRect().bottom - one(".dock").getBoundingClientRect().top;
  if (hidden > 0) scrollBy(0, hidden + 4);
}

// Live updates.

const sent = new Map();

function changeInPlace(row, fresh) {
  if (sent.get(row.id) === fresh.outerHTML) return;
  sent.set(row.id, fresh.outerHTML);
  const [copy, hadFocus] = [document.importNode(fresh, true), row.contains(document.activeElement) && document.activeElement.id];
  copy.style.height = `${row.getBoundingClientRect().height}px`;
  copy.dataset.revision = row.dataset.revision;
  // New values may not fit where the old ones stood, so they cannot be ticked until the list is drawn again.
  if (fresh.dataset.revision !== row.dataset.revision && !copy.matches(".settled")) {
    copy.classList.add("changed");
    one("[name=pick]", copy)?.remove();
  }
  row.replaceWith(copy);
  if (!hadFocus) return;
  if (document.getElementById(hadFocus)) document.getElementById(hadFocus).focus({ preventScroll: true });
  else focusRow(row.id);
}

function follow(fresh) {
  latest = one("#queue", fresh);
  const [rows, ticks] = [all("#queue .row"), ticked()];
  if (!rows.length) return redraw();
  // A page that got shorter, as when the bar goes with the last tick, would scroll its rows down.
  document.body.style.minHeight = `${scrollY + innerHeight}px`;
  const drawn = new Map([...all(".row", latest), ...all(".row", one("#kept", fresh).content)].map((row) => [row.id, row]));
  for (const row of rows) {
    if (drawn.has(row.id)) changeInPlace(row, drawn.get(row.id));
    else one("[name=pick]", row)?.remove();
  }
  const [button, freshButton] = [one("#show-new"), one("#show-new", latest)];
  const isSame = all(".row", latest).map((row) => row.id).join() === rows.map((row) => row.id).join() && !one(".row.changed");
  button.textContent = freshButton?.textContent ?? button.dataset.plain;
  button.hidden = isSame && freshButton.hidden;
  if (one("#total")) one("#total").textContent = one("#total", latest)?.textContent ?? "";
  one("#pager").replaceWith(document.importNode(one("#pager", latest), true));
  tick(ticks);
}

function redraw() {
  const [ticks, hadFocus] = [ticked(), one("#queue").contains(document.activeElement)];
  one("#queue").replaceWith(document.importNode(latest, true));
  if (one("#show-new")) one("#show-new").hidden = true;
  sent.clear();
  document.body.style.minHeight = "";
  tick(ticks);
  if (hadFocus) focusRow(document.getElementById(lastRow) ? lastRow : one(".row")?.id);
  document.dispatchEvent(new Event("updated"));
}

// A bulk answer is sent from here, so that the list stays as it stands whatever comes of it.

let sending = false;

async function send(event) {
  event.preventDefault();
  if (sending) return;
  sending = true;
  const body = new URLSearchParams(new FormData(form));
  body.set("verdict", event.submitter.value);
  try {
    const headers = { "X-Shown": all("#queue .row").map((row) => row.id).join(" "), "X-Since": one("#queue").dataset.since };
    const response = await fetch(form.action, { method: "POST", body, headers });
    if (new URL(response.url).pathname.endsWith("/sign-in")) return location.assign(response.url);
    const fresh = parse(await response.text());
    if (one("#queue", fresh)) follow(fresh);
    const notice = one("#notices, main [role=alert]", fresh);
    if (!notice) throw new Error("not from the bot");
    notice.classList.add("notice", ...(response.ok ? [] : ["no"]));
    one("#result div").replaceChildren(document.importNode(notice, true));
    one("#result").hidden = false;
    one("#unknown").hidden = true;
    if (!ticked().length) {
      one("#note").value = "";
      focusRow(lastRow);
    }
    document.dispatchEvent(new Event("updated"));
    keepClearOfTheBar();
  } catch {
    one("#unknown").hidden = false;
  } finally {
    sending = false;
    document.dispatchEvent(new Event("outdated"));
  }
}

// Leaving and coming back.

function remember() {
  try {
    sessionStorage.setItem(memory, JSON.stringify({ ticks: ticked(), row: lastRow, note: one("#note")?.value, at: Date.now() }));
  } catch {
    // Some browsers inside chat apps have no storage.
  }
}

function recall() {
  try {
    const { ticks, row, note, at } = JSON.parse(sessionStorage.getItem(memory));
    if (Date.now() - at > 3600_000) return;
    tick(ticks);
    if (one("#note")) one("#note").value = note ?? "";
    focusRow(row);
  } catch {
    // There is nothing to recall.
  }
}

if (form) {
  document.addEventListener("fetched", ({ detail }) => follow(detail));
  form.addEventListener("submit", send);
  form.addEventListener("change", ({ target }) => {
    if (target.id === "pick-all") for (const pick of all("[name=pick]")) pick.checked = target.checked;
    showSelection();
    keepClearOfTheBar();
  });
  form.addEventListener("focusin", ({ target }) => {
    lastRow = target.closest(".row")?.id ?? lastRow;
    // Not for a pointer, whose click would then end on another row.
    if (target.matches(":focus-visible")) requestAnimationFrame(keepClearOfTheBar);
  });
  form.addEventListener("click", ({ target }) => {
    if (target.closest("#show-new")) redraw();
    if (target.closest("#result button")) one("#result").hidden = true;
  });
  addEventListener("pagehide", remember);
  addEventListener("pageshow", ({ persisted }) => persisted || recall());
  showSelection();
}
