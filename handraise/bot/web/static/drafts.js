// Keeps what is typed into a form, in this browser, so that leaving the page or signing in again in another tab
// loses nothing. Of a secret it keeps only that there was one.
//
// A form asks for this with data-draft, which names the draft and must name its person too. A new data-turn
// says that the form has been sent since, or now asks something else: only its edits (data-initial) outlast that.
// data-edits, on or in the form, names the request and revision that its edits are to, as "id:revision".

const PREFIX = "handraise-draft ";
const LIFETIME = 7 * 86400_000;
const controls = (form) => [...form.querySelectorAll("input:not([type=hidden], [type=password]:not([data-secret]), [name=confirm]), textarea, select")];
const isTick = (control) => ["checkbox", "radio"].includes(control.type);
const keyOf = (control) => (isTick(control) ? `${control.name}=${control.value}` : control.name);
const forms = () => [...document.querySelectorAll("[data-draft]")];

// Some browsers inside chat apps have no storage.
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

const read = (name) => stored((storage) => JSON.parse(storage.getItem(PREFIX + name)));

function forget(isMeant) {
  stored((storage) => {
    for (const key of Object.keys(storage)) {
      if (key.startsWith(PREFIX) && isMeant(key.slice(PREFIX.length), JSON.parse(storage[key]))) storage.removeItem(key);
    }
  });
}

function keep(form) {
  const [values, initials, edited] = [{}, {}, new Set()];
  // Her edits wait while the form has no fields for them, as during a colleague's grace.
  const earlier = read(form.dataset.draft);
  for (const [name, initial] of Object.entries(earlier?.initials ?? {})) {
    if (form.elements[name] || earlier.revision !== form.elements.revision?.value || !form.dataset.edits) continue;
    [values[name], initials[name]] = [earlier.values[name], initial];
    edited.add(form.dataset.edits);
  }
  for (const control of controls(form)) {
    const { secret, initial, usual } = control.dataset;
    if (control.value !== (initial ?? control.value) || control.matches("[data-strike]:checked")) edited.add(control.closest("[data-edits]")?.dataset.edits);
    if (secret !== undefined) values[control.name] = control.value !== initial || !againOf(control).hidden;
    else if (isTick(control)) values[keyOf(control)] = control.checked;
    else if (control.value !== (initial ?? usual)) [values[control.name], initials[control.name]] = [control.value, initial];
  }
  const draft = { revision: form.elements.revision?.value, turn: form.dataset.turn, at: Date.now(), values, initials, edited: [...edited] };
  stored((storage) => storage.setItem(PREFIX + form.dataset.draft, JSON.stringify(draft)));
}

const againOf = (control) => document.getElementById(`${control.name}-again`);

function restore(form) {
  const draft = read(form.dataset.draft);
  if (!draft) return;
  const [isSameTurn, isSameRevision] = [draft.turn === form.dataset.turn, draft.revision === form.elements.revision?.value];
  for (const control of controls(form)) {
    const { secret, initial, usual } = control.dataset;
    if (!isSameTurn && (initial === undefined || secret !== undefined)) continue;
    const value = draft.values[keyOf(control)] ?? (isSameRevision ? initial ?? usual : undefined);
    if (value === undefined) continue;
    if (secret !== undefined) againOf(control).hidden = value !== true || control.value !== initial;
    else if (isTick(control)) control.checked = value;
    else if (initial === undefined || (isSameRevision && (draft.initials[control.name] ?? initial) === initial)) control.value = value;
    else if (value !== initial) {
      // An edit of the old values must not lie on top of the new ones unseen.
      const note = document.getElementById(`${control.name}-was`);
      if (!note) continue;
      note.querySelector("b").textContent = control.querySelector(`option[value="${CSS.escape(value)}"]`)?.text ?? value;
      note.hidden = false;
    }
    if (value && value !== (initial ?? usual)) control.closest("details")?.setAttribute("open", "");
  }
}

// The queue would approve the values that she has typed over.
function tellTheQueue() {
  const queue = document.getElementById("bulk");
  if (!queue) return;
  const hers = stored(Object.keys)?.filter((key) => key.startsWith(PREFIX) && key.endsWith(` ${queue.dataset.person}`)) ?? [];
  queue.dataset.unsent = hers.flatMap((key) => read(key.slice(PREFIX.length))?.edited ?? []).join(" ");
}

function restoreAll() {
  // Once a request has closed, only a draft for a form that its page still has is of use.
  const closed = document.querySelector("[data-answered]")?.dataset.answered;
  const isOfUse = (name, draft) => forms().some(({ dataset }) => dataset.draft === name && dataset.turn === draft.turn);
  forget((name, draft) => Date.now() - draft.at > LIFETIME || (closed && `${name} `.startsWith(`${closed} `) && !isOfUse(name, draft)));
  forms().forEach(restore);
  tellTheQueue();
  document.dispatchEvent(new Event("restored"));
}

document.addEventListener("input", ({ target }) => {
  if (!target.closest("[data-draft]")) return;
  if ("secret" in target.dataset) againOf(target).hidden = true;
  keep(target.closest("[data-draft]"));
});
document.addEventListener("replaced", ({ target }) => (target.matches("#decision, [data-draft]") || target.querySelector("[data-draft]")) && restoreAll());
document.getElementById("sign-out")?.addEventListener("submit", () => {
  forget(() => true);
  stored((storage) => storage.setItem("handraise-signed-out", Date.now()));
});
// A tab that still showed the old amount would approve that.
addEventListener("storage", ({ key }) => key?.startsWith(PREFIX) && restoreAll());
// Again after the browser has put back what it remembers of the form, which may be only a part.
addEventListener("pageshow", () => setTimeout(restoreAll));
restoreAll();
