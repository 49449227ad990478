// A plan's tables: they sort by any column, and the button says what it would send.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const words = new Intl.Collator(document.documentElement.lang, { numeric: true });

function sortBy(heading) {
  const numeric = "numeric" in heading.dataset;
  // Amounts are looked through from the largest.
  const descending = heading.ariaSort ? heading.ariaSort === "ascending" : numeric;
  for (const each of heading.parentElement.children) each.ariaSort = null;
  heading.ariaSort = descending ? "descending" : "ascending";
  const body = heading.closest("table").tBodies[0];
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    const typed = cell.querySelector("input")?.value.replaceAll(",", "");
    return { row, key: numeric ? Number(typed ?? cell.dataset.number) || 0 : cell.textContent.trim() };
  });
  keyed.sort((one, other) => (numeric ? one.key - other.key : words.compare(one.key, other.key)) * (descending ? -1 : 1));
  body.append(...keyed.map(({ row }) => row));
}

function show() {
  for (const box of all("#plan [data-initial]")) box.classList.toggle("edited", box.value !== box.dataset.initial);
  const button = document.querySelector("#plan [data-total]");
  if (!button) return;
  const no = all("[data-strike]:checked").length;
  button.textContent = button.dataset[no ? "some" : "all"].replace("{yes}", button.dataset.total - no).replace("{no}", no);
}

document.addEventListener("click", ({ target }) => target.matches(".sort") && sortBy(target.parentElement));
for (const type of ["input", "replaced", "restored"]) document.addEventListener(type, show);
// A box that is left out counts as untouched, which keeps a large plan's answer small.
document.addEventListener("formdata", ({ formData }) => {
  for (const box of all("#plan [data-initial]:not(.edited)")) formData.delete(box.name);
});
show();
