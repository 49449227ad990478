// Reads a document's text. `blocks` are what is compared before acting, and `lines` what is searched for
// personal data. dom.py describes both, and changes.py the zones.

const ADVERT = /^((top|side|banner)[-_]?)?(ads?|adverts?|advertisements?|adsbygoogle|sponsored|广告)([-_]?(slot|banner|unit|box|container|wrapper|\d+))?$/i;
const ASIDE = /(^|[-_])(banner|promo|carousel|ticker|marquee|toast|snackbar)s?($|[-_])/i;
const CLOCK = /(^|[-_])(clock|timer|countdown)($|[-_])/i;
const ZONED = /^(aside|marquee|footer|nav|header|table|dl|form|h\d)$/;
const TOKEN = /csrf|xsrf|authenticity|nonce|captcha/i;
const PICTURE = "img, canvas, video, embed, object, iframe, frame, svg, select[multiple], select[size], input[type=image]";
const MOST_LINES = 2000; // past these, only what is in view is traced
const ICON = 32; // pixels: too small to give anybody away

function overlap(a, b) {
  const [left, top] = [Math.max(a.left, b.left), Math.max(a.top, b.top)];
  const [right, bottom] = [Math.min(a.right, b.right), Math.min(a.bottom, b.bottom)];
  return right > left && bottom > top ? { left, top, right, bottom } : null;
}

function childrenOf(el) {
  if (el.localName == "details" && !el.open) return [...el.children].filter((each) => each.localName == "summary");
  const slotted = el.assignedNodes?.();
  return slotted?.length ? slotted : (el.shadowRoot ?? el).childNodes;
}

function zoning({ anchors, watch, ignore, watchBoxes, ignoreBoxes, memory }) {
  // As in the first reading, so that a list stays one when its last other row has been dealt with.
  memory.places ??= anchors.length ? anchors.map(surroundings) : dialogs().map((el) => ({ el }));
  const places = memory.places.map((each) => (!each.target || holds(each.el, each.target) ? each : surroundings(each.target)));
  const near = new Set(places.filter((each) => !each.loose).map((each) => each.el));
  const others = new Set(places.flatMap((each) => (each.others?.length ? otherRows(each.el, each.target, each.others) : [])));
  const path = new Set([...anchors, ...watch].flatMap(ancestry));
  // A list's row, or a dialog with figures of its own, says what the click is about. The prose elsewhere does not.
  const tellsAll = ({ el, others }) => others?.length || (el?.matches(DIALOG) && /\d/.test(el.innerText));
  const prose = anchors.length && places.every(tellsAll);
  const main = anchors.length && ancestry(anchors[0]).find((el) => el.matches("main, [role=main]"));
  const hasText = (el) => isField(el) || [...el.childNodes].some((node) => node.nodeType == 3 && node.data.trim());

  function zoneOf(el, box, outer) {
    if (anchors.includes(el) || watch.includes(el)) return "watched";
    if (watchBoxes.some((each) => overlap(each, box)) && hasText(el)) return "watched";
    const within = (b) => b.left <= box.left && b.top <= box.top && b.right >= box.right && b.bottom >= box.bottom;
    if (ignore.includes(el) || ignoreBoxes.some(within)) return "noise";
    if (near.has(el)) return "near";
    if (path.has(el) || outer == "watched" || outer == "noise") return outer;
    if (others.has(el)) return "noise";
    const isApart = outer == "page" && path.has(parentOf(el)) && !parentOf(el).closest(`table, form, ${DIALOG}`);
    if (isApart && (prose || (main && !holds(main, el)))) outer = "prose";
    if (!el.hasAttributes() && !ZONED.test(el.localName)) return outer;
    const names = [el.getAttribute("id"), el.getAttribute("aria-label"), ...el.classList].filter(Boolean);
    const is = (pattern) => names.some((each) => pattern.test(each));
    if (is(CLOCK) || el.role == "timer") return "clock";
    if (outer == "near") return outer;
    if (is(ADVERT) && !el.querySelector("input, select, textarea")) return "noise";
    if (is(ASIDE) || el.matches("aside, marquee, body > footer, [role=complementary], [role=marquee], [role=log]")) {
      return "aside";
    }
    if (el.matches("nav, body > header, [role=navigation], [role=banner]")) return "menu";
    if (el.localName == "a" && el.host && el.host != location.host) return "aside";
    if (outer == "prose" && el.matches("h1, h2, h3, h4, [role=heading], [role=alert], [role=status]")) return "page";
    return /aside|prose/.test(outer) && el.matches("table, dl, form") ? "page" : outer;
  }
  return { zoneOf, near, loose: new Set(places.map((each) => each.el)) };
}

// The characters of one text node, added to the lines in which the browser drew them.
function trace(node, state, lines, range) {
  const anywhere = state.around && lines.length < MOST_LINES;
  range.selectNodeContents(node);
  const whole = range.getBoundingClientRect();
  if (!anywhere && !overlap(whole, state.clip)) return;
  let line = lines.at(-1);
  let index = 0;
  for (const character of node.data) {
    range.setStart(node, index);
    range.setEnd(node, (index += character.length));
    const { left, top, right, bottom, width, height } = range.getBoundingClientRect();
    const box = { left, top, right, bottom, width, height };
    const isSpace = /\s/.test(character);
    if (!box.width) continue;
    if (!anywhere && box.top > state.clip.bottom) break;
    if (!anywhere && box.bottom < state.clip.top) continue;
    const sameRow = line && !line.closed && line.state.flow == state.flow && Math.abs(line.top + line.bottom - box.top - box.bottom) < box.height;
    if (sameRow && line.node == node && box.right <= line.right - box.width) line.whole = true; // right to left
    else if (!sameRow || Math.abs(box.left - line.right) > (line.node == node ? 9 : 0.6) * box.height) {
      if (isSpace) continue;
      lines.push((line = { text: "", centres: [], left, top, right, bottom, state }));
    }
    line.node = node;
    line.text += isSpace ? " " : character;
    line.centres.push((box.left + box.right) / 2);
    line.left = Math.min(line.left, left);
    line.right = Math.max(line.right, right);
    line.top = Math.min(line.top, top);
    line.bottom = Math.max(line.bottom, bottom);
  }
}

function fieldText(el) {
  const kind = role(el);
  if (kind == "checkbox" || kind == "radio") return `${el.checked ? "☑" : "☐"} ${name(el)}`;
  if (kind == "button") return name(el);
  return `${name(el)}: ${(kind == "password" ? el.value && "••••" : value(el)) || "∅"}`.replace(/^: /, "");
}

function read(options) {
  const { anchors, frames, zone, shift, view, geometry } = options;
  const { zoneOf, near, loose } = zoning(options);
  const [blocks, lines, pictures, layers, framed] = [[], [], [], [], frames.map(() => null)];
  const range = document.createRange();
  const nothing = { left: 0, top: 0, right: 0, bottom: 0 };
  const screen = overlap(view, { left: 0, top: 0, right: innerWidth, bottom: innerHeight }) ?? nothing;
  // Far from the view, only what surrounds a target or was once in reach is of interest.
  const known = (options.memory.known ??= new WeakSet());
  const reach = { ...screen, top: -innerHeight, bottom: 2 * innerHeight };

  function open(state, box, text = "", quiet = false) {
    const block = { text, state, box, quiet };
    if (overlap(box, reach) && state.el) known.add(state.el);
    if (quiet || state.around || state.zone == "watched" || known.has(state.el)) blocks.push(block);
    return block;
  }

  // Text whose characters cannot be placed: it is covered whole or not at all.
  function addWhole(text, state, box, style) {
    if (!geometry || !(state.around || overlap(box, state.clip))) return;
    const height = Math.min(box.height, 1.25 * parseFloat(style.fontSize));
    const rows = text.split("\n").filter((each) => each.trim());
    rows.forEach((row, n) => {
      const top = box.top + (rows.length > 1 ? n * height : (Math.min(box.height, 3 * height) - height) / 2);
      const { left, right } = box;
      lines.push({ text: row, left, right, top, bottom: top + height, state, whole: box, closed: true });
    });
  }

  function visit(el, outer) {
    const style = getComputedStyle(el);
    const { display, opacity, position } = style;
    if (display == "none" || opacity == "0") return;
    const { left, top, right, bottom, width, height } = el.getBoundingClientRect();
    const box = { left, top, right, bottom, width, height };
    const state = { ...outer, el, zone: zoneOf(el, box, outer.zone), shown: style.visibility == "visible" };
    // A row, form or dialog counts whole. Of a looser container, which may be the body, only what is in view.
    state.within ||= near.has(el);
    state.loosely ||= loose.has(el);
    state.around = (state.within || (state.loosely && overlap(box, screen))) && !/noise|aside/.test(state.zone);
    state.solid = outer.solid && opacity == "1";
    if (/fixed|absolute|sticky/.test(position)) state.floats = true;
    if (position == "fixed" || (position == "absolute" && !outer.anchored)) state.clip = screen;
    if (position != "static") state.anchored = true;
    const inSight = state.shown && overlap(box, state.clip);
    if (!/^(inline|contents)$/.test(display)) state.flow = el;
    if (state.flow == el || state.zone != outer.zone) state.block = open(state, box);

    if (inSight && state.floats && state.solid && style.backgroundColor.startsWith("rgb(")) {
      layers.push({ el, box: inSight });
      state.floats = false;
    }
    if (frames.includes(el) && state.shown && box.width && Math.abs(box.width - el.offsetWidth) < 1) {
      framed[frames.indexOf(el)] = { state, box, origin: origin(el) };
      return;
    }
    if (inSight && Math.max(box.width, box.height) > ICON) {
      const sealed = el.localName.includes("-") && !childrenOf(el).length; // a closed shadow root
      const turned = !style.writingMode.startsWith("horizontal") || /^matrix\([^,]+, (?!0,)/.test(style.transform);
      const backdrop = style.backgroundImage.includes("url(") && !isField(el);
      if (sealed || turned || backdrop || el.matches(PICTURE)) pictures.push({ state, box, backdrop });
    }
    if (el.localName == "img" && state.around) open(state, box, el.currentSrc, true);
    if (isField(el)) {
      const field = { ...state, naming: role(el) == "textbox" && el.value ? (isConfided(el) ? ["password"] : naming(el)) : [] };
      if (state.shown) addWhole(fieldText(el), { ...field, block: open(state, box, fieldText(el)) }, box, style);
      return;
    }
    for (const part of inSight ? ["::before", "::after"] : []) {
      const text = getComputedStyle(el, part).content.match(/^"(.{3,})"$/)?.[1];
      if (text) addWhole(text, { ...state, block: open(state, box, text) }, box, style);
    }
    // The root's and the body's overflow belong to the window.
    if (style.overflow != "visible" && state.flow == el && !el.matches("html, body")) {
      state.clip = overlap(box, state.clip) ?? nothing;
      state.anchored = position != "static";
    }
    for (const node of childrenOf(el)) {
      if (node.nodeType == 1) visit(node, state);
      if (node.nodeType != 3 || !state.shown) continue;
      state.block.text += node.data;
      if (geometry) trace(node, state, lines, range);
    }
  }

  visit(document.documentElement, { zone, within: options.around, clip: screen, solid: true });
  // A form sends its fields whether or not they are in sight.
  for (const form of new Set(anchors.map((each) => each.form).filter(Boolean))) {
    for (const el of Reflect.get(HTMLFormElement.prototype, "elements", form)) {
      if (!isField(el) || TOKEN.test(el.name) || options.ignore.some((each) => holds(each, el))) continue;
      open({ zone: "watched", clip: nothing }, nothing, `${el.name}=${el.value} ${el.checked}`, true);
    }
  }

  const placed = ({ left, top, right, bottom }) => {
    const [x, y] = [Math.floor(left + shift[0]), Math.floor(top + shift[1])];
    return [x, y, Math.ceil(right + shift[0]) - x, Math.ceil(bottom + shift[1]) - y];
  };
  function sight({ el, clip }, box) {
    const isOver = (layer) => {
      const part = overlap(layer.box, box);
      if (!part || holds(layer.el, el) || getComputedStyle(el).pointerEvents == "none") return false;
      const stack = el.getRootNode().elementsFromPoint((part.left + part.right) / 2, (part.top + part.bottom) / 2);
      return stack.includes(layer.el) && !stack.slice(0, stack.indexOf(layer.el)).includes(el);
    };
    return { clip: placed(clip), behind: layers.filter(isOver).map((each) => placed(each.box)) };
  }
  const numbers = new Map(blocks.map((each, n) => [each, n]));
  return JSON.stringify({
    url: location.href,
    title: document.title.toWellFormed(),
    blocks: blocks.filter((each) => each.state.zone != "noise" && tidy(each.text)).map(({ text, state, box, quiet }) => ({
      text: tidy(text).toWellFormed(), zone: state.zone, box: placed(box), quiet, around: Boolean(state.around),
      seen: Boolean(overlap(box, state.clip)) || state.el?.localName == "h1", // it says what the page is about
    })),
    lines: lines.map((line) => ({
      text: line.text.trimEnd().toWellFormed(), box: placed(line), sight: sight(line.state, line),
      centres: line.whole ? [] : line.centres.map((x) => Math.round(x + shift[0])),
      whole: line.whole ? placed(line.closed ? line.whole : line) : null,
      naming: line.state.naming ?? [],
      block: line.state.around ? (numbers.get(line.state.block) ?? 0) : null,
    })),
    pictures: pictures.map(({ state, box, backdrop }) => ({
      box: placed(box), sight: sight(state, box), backdrop,
      watched: state.el.localName == "canvas" && ["watched", "near"].includes(state.zone),
    })),
    frames: framed.map((each) => each && {
      box: placed(each.box), sight: sight(each.state, each.box), zone: each.state.zone,
      around: Boolean(each.state.around), shift: [each.origin[0] + shift[0], each.origin[1] + shift[1]],
    }),
  });
}

// Between the last check and the click, the pointer moves and the page's scripts run. So the click itself
// looks once more, and is swallowed if any of `texts` has gone. The function returned says whether it was;
// it gives undefined if no click arrived.
function arm(options, url, texts, times) {
  const kinds = ["pointerdown", "mousedown", "pointerup", "mouseup", "click", "dblclick", "contextmenu"];
  const timeless = (text) => text.replace(new RegExp(times, "gi"), "");
  let changed;
  function listen(event) {
    if (changed === undefined) {
      const now = JSON.parse(read(options)).blocks.map((each) => timeless(each.text));
      const take = (text) => now.includes(text) && now.splice(now.indexOf(text), 1);
      changed = location.href != url || !texts.map(timeless).every(take);
    }
    if (!changed) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  }
  for (const kind of kinds) addEventListener(kind, listen, true);
  return () => {
    for (const kind of kinds) removeEventListener(kind, listen, true);
    return changed;
  };
}
