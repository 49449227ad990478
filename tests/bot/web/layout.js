// What is wrong with the page as it is laid out: controls that are covered, and content that is clipped.
() => {
  const faults = [];
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const isDrawn = (element) => element.checkVisibility({ opacityProperty: true }) && !element.closest(".unseen, .skip, svg");
  const note = (fault, element) => faults.push(`${fault}: ${element.outerHTML.slice(0, 140)}`);

  function pressAll(within) {
    for (const control of all("a[href], button, input, select, textarea, summary", within).filter(isDrawn)) {
      control.scrollIntoView({ block: "center", inline: "center" });
      const box = control.getClientRects()[0];
      const hit = document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2);
      if (!control.contains(hit)) note(`covered by <${hit?.localName} class="${hit?.className}">`, control);
    }
  }

  for (const details of all("main details")) details.open = true;
  pressAll(document);
  for (const menu of all(".account")) {
    menu.open = true;
    pressAll(menu);
    menu.open = false;
  }
  for (const element of all("body *").filter(isDrawn)) {
    if (element.matches("input, select, textarea, option")) continue;
    const { overflowX, overflowY } = getComputedStyle(element);
    // What spills from one of these lies over its neighbour.
    const isBox = element.matches(".row, .row-body, .row-end, .panel, .notice, .tag, button, .button");
    const isCut = (overflow, whole, room) => whole > room + 2 && room && (["hidden", "clip"].includes(overflow) || (isBox && overflow === "visible"));
    if (isCut(overflowX, element.scrollWidth, element.clientWidth) || isCut(overflowY, element.scrollHeight, element.clientHeight)) note("clipped", element);
  }
  if (document.documentElement.scrollWidth > innerWidth) faults.push("wider than the screen");
  return faults;
}
