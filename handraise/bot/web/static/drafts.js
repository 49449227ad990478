// Keeps what is typed into a request's forms, in this tab only, so that leaving the page loses nothing.
// Of a secret it keeps only that there was one.

const nameOf = (form) => `handraise-draft ${form.dataset.draft}`;
const controls = (form) => [...form.querySelectorAll("input:not([type=hidden], [name=confirm]), textarea, select")];
const isTick = (control) => ["checkbox", "radio"].includes(control.type);
const keyOf = (control) => (isTick(control) ? `${control.name}=${control.value}` : control.name);

function read(form) {
  try {
    return JSON.parse(sessionStorage.getItem(nameOf(form)));
  } catch {
    return null; // Some browsers inside chat apps have no storage.
  }
}

function write(name, draft) {
  try {
    if (draft) sessionStorage.setItem(name, JSON.stringify(draft));
    else sessionStorage.removeItem(name);
  } catch {
    // As above.
  }
}

function keepDraft(typedIn) {
  const values = {};
  for (const control of controls(typedIn)) {
    if ("secret" in control.dataset) values[control.name] = control.value !== "";
    else if (isTick(control)) values[keyOf(control)] = control.checked;
    else if (control.value !== (control.dataset.initial ?? control.dataset.usual)) values[control.name] = control.value;
  }
  write(nameOf(typedIn), { revision: typedIn.elements.revision.value, values });
}

function restoreDraft(typedIn) {
  const draft = read(typedIn);
  for (const control of draft ? controls(typedIn) : []) {
    const value = draft.values[keyOf(control)];
    if (value === undefined) continue;
    if ("secret" in control.dataset) document.getElementById(`${control.name}-again`).hidden = !value || control.value !== "";
    else if (isTick(control)) control.checked = value;
    else if (draft.revision === typedIn.elements.revision.value || !("initial" in control.dataset)) control.value = value;
    else if (value !== control.dataset.initial) {
      // An edit of the old values must not lie on top of the new ones unseen.
      const note = document.getElementById(`${control.name}-was`);
      note.querySelector("b").textContent = control.querySelector(`option[value="${CSS.escape(value)}"]`)?.text ?? value;
      note.hidden = false;
    }
    if (value) control.closest("details")?.setAttribute("open", "");
  }
}

function restore() {
  // A draft has done its work once the page says that the answer is in.
  const answered = document.querySelector("[data-answered]");
  if (answered) write(`handraise-draft ${answered.dataset.answered}`, null);
  document.querySelectorAll("[data-draft]").forEach(restoreDraft);
  document.dispatchEvent(new Event("restored"));
}

document.addEventListener("input", ({ target }) => target.closest("[data-draft]") && keepDraft(target.closest("[data-draft]")));
document.addEventListener("replaced", ({ target }) => target.id === "decision" && restore());
// Again after the browser has put back what it remembers of the form, which may be only a part.
addEventListener("pageshow", () => setTimeout(restore));
restore();
