// Shows an agent's screen, and passes on what a person does to it. model/screen.py has the messages.

const one = (selector) => document.querySelector(selector);
const [view, canvas, keys, prompt] = ["#view", "#screen", "#keys", "#prompt"].map(one);
const settings = document.body.dataset;
const OVER = 4000;
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

// The connection

let socket;
let isLive = false;
let isLeaving = false;
let flushed = () => {};
let reading = Promise.resolve();

const say = (message) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(message));
// What is pressed on a stale picture would land on something else.
const send = (message) => isLive && say(message);

function setState(state) {
  isLive = state === "live";
  view.classList.toggle("stale", !isLive);
  one("#waiting").hidden = state !== "waiting";
  one("#offline").hidden = state !== "offline";
}

function connect() {
  socket = new WebSocket(new URL(settings.socket, location.href).href.replace(/^http/, "ws"));
  socket.onopen = () => {
    setState("waiting");
    say({ type: "watch" });
  };
  socket.binaryType = "arraybuffer";
  socket.onmessage = ({ data }) => {
    // In order, since a frame may be only the part that has changed.
    reading = reading.then(() => (typeof data === "string" ? hear(JSON.parse(data)) : draw(data))).catch(() => socket.close());
  };
  socket.onclose = ({ code }) => {
    if (isLeaving) return;
    if (code === OVER) return location.replace(settings.request); // its timeline says why
    setState("offline");
    setTimeout(connect, 1000);
  };
}

function hear(message) {
  if (message.type === "hello") say({ type: "watch" });
  if (message.type === "flush") flushed();
  if (message.type === "status") showStatus(message);
  if (message.type === "left") {
    setState("waiting");
    say({ type: "watch" }); // It may be the word of an old socket, and the agent back already.
  }
}

async function draw(data) {
  const head = new DataView(data);
  const [left, top, width, height] = [4, 6, 8, 10].map((offset) => head.getUint16(offset));
  const part = await createImageBitmap(new Blob([data.slice(12)], { type: "image/jpeg" }));
  say({ type: "seen", frame: head.getUint32(0) });
  if (!isLive && (part.width < width || part.height < height)) return; // of a picture that this page lacks
  if (canvas.width !== width || canvas.height !== height) {
    [canvas.width, canvas.height] = [width, height];
    place();
  }
  canvas.getContext("2d").drawImage(part, left, top);
  part.close();
  if (!isLive && socket.readyState === WebSocket.OPEN) setState("live");
}

function showStatus(status) {
  one("#host").textContent = status.host;
  one("#whole").textContent = status.address;
  for (const button of document.querySelectorAll("[data-to]")) {
    button.hidden = !(button.dataset.to === "close" ? status.is_popup : status.address.startsWith("http"));
  }
  for (const [id, text] of [["#kept-out", status.kept_out], ["#frame", status.frame]]) {
    one(id).hidden = !text;
    one(`${id} b`).textContent = text;
  }
  showPrompt(status.prompt);
}

// A list, a picker or a dialog, which the agent's browser draws outside its page

const DIALOGS = ["alert", "confirm", "prompt", "beforeunload"];
const PICKERS = ["date", "datetime-local", "month", "week", "time", "color"];
let asked = null;

function showPrompt(next) {
  if (next?.id === asked?.id) return;
  asked = next;
  if (!next) return prompt.close();
  const field = one("#prompt-value");
  field.type = PICKERS.includes(next.kind) ? next.kind : "text";
  field.hidden = field.type === "text" && next.kind !== "prompt";
  field.value = next.value;
  one("#prompt-title").hidden = !DIALOGS.includes(next.kind);
  one("#prompt-text").textContent = next.text;
  one("#prompt-ok").hidden = next.kind === "select";
  one("#prompt-cancel").hidden = next.kind === "alert";
  one("#prompt-options").replaceChildren(...next.options.map(([label, isEnabled], index) => {
    const button = Object.assign(document.createElement("button"), { textContent: label, value: index, disabled: !isEnabled });
    if (String(index) === next.value) button.setAttribute("aria-current", "true");
    return button;
  }));
  if (!prompt.open) prompt.showModal();
  prompt.querySelector("[aria-current]")?.focus();
}

function respond(pressed) {
  const value = pressed === "ok" ? one("#prompt-value").value.slice(0, settings.longest) : pressed || null;
  say({ type: "respond", prompt: asked.id, value });
  one("#prompt-value").value = "";
  asked = null;
}

prompt.addEventListener("submit", ({ submitter }) => respond(submitter.value));
prompt.addEventListener("cancel", () => respond(""));

// Zoom

const camera = { zoom: 1, x: 0, y: 0, scale: 1 };

function place() {
  if (!canvas.width) return;
  // On a phone by the width alone, so that the keyboard does not shrink the picture.
  const byHeight = matchMedia("(pointer: coarse)").matches ? 1 : view.clientHeight / canvas.height;
  camera.scale = camera.zoom * Math.min(1, view.clientWidth / canvas.width, byHeight);
  const spare = [view.clientWidth - canvas.width * camera.scale, view.clientHeight - canvas.height * camera.scale];
  camera.x = spare[0] > 0 ? spare[0] / 2 : clamp(camera.x, spare[0], 0);
  camera.y = spare[1] > 0 ? 0 : clamp(camera.y, spare[1], 0);
  canvas.style.transform = `translate(${camera.x}px, ${camera.y}px) scale(${camera.scale})`;
}

function zoomAt(factor, { x, y }) {
  const [box, zoom] = [view.getBoundingClientRect(), clamp(camera.zoom * factor, 1, 8)];
  camera.x = x - box.left - ((x - box.left - camera.x) * zoom) / camera.zoom;
  camera.y = y - box.top - ((y - box.top - camera.y) * zoom) / camera.zoom;
  camera.zoom = zoom;
  place();
}

function onScreen({ x, y }) {
  const box = canvas.getBoundingClientRect();
  return { x: clamp((x - box.left) / box.width, 0, 1), y: clamp((y - box.top) / box.height, 0, 1) };
}

// Moves the picture. What is left over at its edge scrolls the agent's page.
function pan(at, across, down, scale) {
  const before = { ...camera };
  camera.x -= across;
  camera.y -= down;
  place();
  const rest = [across - (before.x - camera.x), down - (before.y - camera.y)].map((each) => clamp(each / scale, -5000, 5000));
  if (rest.some((each) => Math.abs(each) > 0.5)) {
    later.wheel = { type: "wheel", ...onScreen(at), right: clamp((later.wheel?.right ?? 0) + rest[0], -5000, 5000), down: clamp((later.wheel?.down ?? 0) + rest[1], -5000, 5000) };
  }
}

let lastPress = null;

new ResizeObserver(() => {
  // The keyboard has come up: keep the field that was pressed in sight.
  if (lastPress && document.activeElement === keys) camera.y = view.clientHeight / 2 - lastPress.y * canvas.height * camera.scale;
  place();
}).observe(view);
// Safari lays its keyboard over the page, and does not resize it.
visualViewport.addEventListener("resize", () => {
  document.body.style.height = `${visualViewport.height * visualViewport.scale}px`;
  scrollTo(0, 0);
});

// The mouse, and fingers. One finger is the mouse; two zoom and scroll.

const BUTTONS = ["left", "middle", "right"];
const later = { move: null, wheel: null }; // of these, only the sum or the latest matters
const fingers = new Map();
let held = null; // the press that the agent knows of
let touch = null; // a finger that may yet become one of two
let series = { at: 0, x: 0, y: 0, clicks: 0 };

function sendLater() {
  for (const kind of Object.keys(later)) {
    if (later[kind]) send(later[kind]);
    later[kind] = null;
  }
}
setInterval(sendLater, 25);

function press(at, button) {
  const isSeries = performance.now() - series.at < 400 && Math.hypot(at.x - series.x, at.y - series.y) < 5;
  series = { ...at, at: performance.now(), clicks: isSeries ? Math.min(series.clicks + 1, 3) : 1 };
  held = { type: "pointer", button, clicks: series.clicks };
  sendLater();
  send({ ...held, phase: "down", ...(lastPress = onScreen(at)) });
}

function release(at) {
  sendLater();
  if (held) send({ ...held, phase: "up", ...onScreen(at) });
  held = null;
}

function settleTouch(isPress) {
  clearTimeout(touch?.timer);
  if (touch && isPress) press(touch.at, "left");
  touch = null;
}

const pointOf = (event) => ({ x: event.clientX, y: event.clientY });

function pair() {
  const [a, b] = fingers.values();
  return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, span: Math.max(Math.hypot(a.x - b.x, a.y - b.y), 1) };
}

view.addEventListener("pointerdown", (event) => {
  const at = pointOf(event);
  const isOnScreen = event.target === canvas;
  view.setPointerCapture(event.pointerId);
  // An input method opens its candidates beside the field that gathers the keys.
  keys.style.left = `${clamp(at.x, 0, view.clientWidth - 230)}px`;
  keys.style.top = `${clamp(at.y - view.offsetTop + 14, 0, view.clientHeight - 40)}px`;
  if (event.pointerType !== "touch") {
    keys.focus({ preventScroll: true });
    if (isOnScreen && !held && BUTTONS[event.button]) press(at, BUTTONS[event.button]);
    return;
  }
  settleTouch(false);
  if (fingers.size) release([...fingers.values()][0]);
  else if (isOnScreen) touch = { at, timer: setTimeout(settleTouch, 300, true) };
  fingers.set(event.pointerId, at);
});

view.addEventListener("pointermove", (event) => {
  const at = pointOf(event);
  const before = fingers.size === 2 && pair();
  if (fingers.has(event.pointerId)) fingers.set(event.pointerId, at);
  if (before) {
    const now = pair();
    zoomAt(now.span / before.span, before);
    return pan(now, before.x - now.x, before.y - now.y, camera.scale);
  }
  if (touch && Math.hypot(at.x - touch.at.x, at.y - touch.at.y) > 8) settleTouch(true);
  if (held || event.target === canvas) later.move = { type: "pointer", phase: "move", ...onScreen(at) };
});

for (const kind of ["pointerup", "pointercancel"]) {
  view.addEventListener(kind, (event) => {
    const at = touch?.at ?? pointOf(event);
    settleTouch(kind === "pointerup");
    release(at);
    fingers.delete(event.pointerId);
  });
}

view.addEventListener("wheel", (event) => {
  event.preventDefault();
  const unit = [1, 32, view.clientHeight][event.deltaMode];
  if (event.ctrlKey) zoomAt(Math.exp(-event.deltaY / 200), pointOf(event));
  else pan(pointOf(event), event.deltaX * unit, event.deltaY * unit, 1);
}, { passive: false });
// Each would take the focus, and so the keyboard, away; the click after a touch would also land on a prompt.
for (const kind of ["mousedown", "touchend", "contextmenu"]) view.addEventListener(kind, (event) => event.preventDefault());
one("footer").addEventListener("mousedown", (event) => event.preventDefault());

// Keys. A phone's keyboard names none, so text is read from the field, which is emptied at once.

const NAMED = /^(Enter|Tab|Backspace|Delete|Escape|Home|End|Page(Up|Down)|Arrow\w+|F\d+)$/;
const FILLER = "\u200b"; // for Backspace to delete
const sendKey = (key, modifiers = []) => send({ type: "key", key, modifiers });

function sendText(text) {
  one("#too-long").hidden = text.length <= settings.longest;
  if (text && text.length <= settings.longest) send({ type: "text", text });
}

function empty() {
  keys.value = FILLER;
  keys.classList.remove("composing");
}

function takeTyped() {
  const text = keys.value.replace(FILLER, "");
  if (!keys.value) sendKey("Backspace");
  else if (text === "\n") sendKey("Enter");
  else sendText(text);
  empty();
}

keys.addEventListener("keydown", (event) => {
  if (event.isComposing || event.keyCode === 229) return;
  const isCommand = (event.ctrlKey || event.metaKey) && !event.altKey; // with Alt, it is AltGr
  if (isCommand && event.key.toLowerCase() === "v") return; // the person's own clipboard
  if (!NAMED.test(event.key) && !(isCommand && event.key.length === 1)) return;
  event.preventDefault();
  const down = { Control: isCommand, Shift: event.shiftKey, Alt: event.altKey };
  sendKey(event.key, Object.keys(down).filter((name) => down[name]));
});
keys.addEventListener("compositionstart", () => keys.classList.add("composing"));
keys.addEventListener("compositionend", takeTyped);
keys.addEventListener("input", (event) => event.isComposing || takeTyped());
keys.addEventListener("paste", (event) => {
  event.preventDefault();
  sendText(event.clipboardData.getData("text/plain"));
});

// The buttons

document.addEventListener("click", ({ target }) => {
  const { to, press: key, zoom } = target.dataset;
  if (to) send({ type: "navigate", to });
  if (key) {
    if (keys.classList.contains("composing")) { // A phone holds a word back until it is finished.
      keys.blur();
      keys.focus({ preventScroll: true });
    }
    sendKey(key);
  }
  if (zoom) {
    const box = canvas.getBoundingClientRect();
    const { x, y } = lastPress ?? { x: 0.5, y: 0.5 };
    zoomAt(Number(zoom), { x: box.left + x * box.width, y: box.top + y * box.height });
  }
  if (target.id === "keyboard") document.activeElement === keys ? keys.blur() : keys.focus({ preventScroll: true });
});

// The last keys may still be on their way, and none is taken once the screen is back with the agent.
one("#hand-back").addEventListener("submit", async (event) => {
  if (isLeaving) return;
  event.preventDefault();
  sendLater();
  await new Promise((done) => {
    flushed = done;
    setTimeout(done, isLive ? 10000 : 0);
    say({ type: "flush" });
  });
  isLeaving = true;
  event.target.requestSubmit(event.submitter);
});

empty();
connect();
if (matchMedia("(pointer: fine)").matches) keys.focus({ preventScroll: true });
