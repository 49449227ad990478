"""A real X display with a window manager and an accessibility bus, and a Chromium that tests can script."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote

import httpx
from websockets.sync.client import connect

EXAMPLES = Path(__file__).parents[3] / "examples" / "back_office"
sys.path.append(str(EXAMPLES))

from browser import chromium  # noqa: E402


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.1)
    return result


def waiting(world):
    return world.call("GET", "/v1/requests", params={"status": "open"}).json()["items"]


def meanwhile(function, *arguments, **options):
    """Runs the agent's side on a thread, while the test plays the person."""
    future = Future()

    def run():
        try:
            future.set_result(function(*arguments, **options))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def question(world, agent):
    """The open request, once there is one. Fails at once if the agent ends without asking."""
    eventually(lambda: waiting(world) or agent.done(), 120)
    assert not agent.done(), f"it did not ask: {agent.result()}"
    return waiting(world)[0]


@contextmanager
def running(*command, **options):
    process = subprocess.Popen(command, start_new_session=True, **{"stderr": subprocess.DEVNULL, **options})
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)
        process.communicate()


def output(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout.strip()


@contextmanager
def x_display(folder, size="1000x640", window_manager=True):
    """Gives the environment variables that lead to it."""
    with ExitStack() as stack:
        xvfb = ("Xvfb", "-displayfd", "1", "-screen", "0", f"{size}x24", "-nolisten", "tcp", "-noreset")
        number = stack.enter_context(running(*xvfb, stdout=subprocess.PIPE, text=True)).stdout.readline()
        names = {
            "DISPLAY": f":{number.strip()}",
            "XDG_RUNTIME_DIR": str(folder),
            "XDG_SESSION_TYPE": "x11",
            "WAYLAND_DISPLAY": "",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={folder}/bus",
        }
        env = os.environ | names
        bus = ("dbus-daemon", "--session", "--nofork", "--print-address", f"--address=unix:path={folder}/bus")
        stack.enter_context(running(*bus, env=env, stdout=subprocess.PIPE)).stdout.readline()
        if window_manager:
            ready = folder / "ready"
            stack.enter_context(running("openbox", "--sm-disable", "--startup", f"touch {ready}", env=env))
            eventually(ready.exists)
        yield names


class Page:
    """Changes and reads the page from the inside, as its own scripts would."""

    def __init__(self, socket):
        self._socket = socket

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        return json.loads(self._socket.recv(60)).get("result", {})

    def js(self, expression):
        answer = self._send("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer.get("result", {}).get("value")

    def change(self, script):
        self.js(f"{script}; new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)))")

    def go(self, url):
        self.js("window.old = true")
        self._send("Page.navigate", url=url)
        eventually(lambda: self.js("!window.old && document.readyState == 'complete'"))
        self.change("0")

    def show(self, body, title="订单 8812"):
        """`events` lists the mouse events that the page's elements get."""
        self.go(
            "data:text/html;charset=utf-8,"
            + quote(
                f"""<!doctype html><title>{title}</title>
                <style>body {{ font: 16px/24px sans-serif; margin: 20px }} button:focus {{ outline: 0 }}
                button {{ font: inherit; width: 90px; height: 34px; border: 0;
                  background: #2563eb; color: #fff }}
                button:disabled {{ opacity: .8 }} input {{ font: inherit }}</style>
                <script>events = []; for (const kind of ["click", "dblclick", "contextmenu"])
                  addEventListener(kind, e => {{ events.push(kind + " " + e.target.id)
                    if (kind == "contextmenu") e.preventDefault() }})</script>{body}"""
            )
        )

    @property
    def events(self):
        return self.js("events")


@contextmanager
def scripted_chromium(*flags):
    with chromium("data:text/html,<title>start</title>", "--remote-debugging-port=0", *flags) as profile:
        port_file = profile / "DevToolsActivePort"
        port = eventually(lambda: port_file.exists() and port_file.read_text().split(), 120)[0]

        def page():
            targets = httpx.get(f"http://127.0.0.1:{port}/json", trust_env=False, timeout=60).json()
            return next((each for each in targets if each["title"] == "start"), None)

        with connect(eventually(page)["webSocketDebuggerUrl"], proxy=None, ping_interval=None) as socket:
            yield Page(socket)


@contextmanager
def other_application(desktop, geometry="220x120+740+40", name="Ledger"):
    """A Tk window, which has no accessibility tree. Gives a function that reads its field."""
    script = f"""
import sys, tkinter as tk
root = tk.Tk(className={name!r}); root.title("Petty cash"); root.geometry({geometry!r})
tk.Label(root, text="Balance", font=("DejaVu Sans", 14)).pack()
field = tk.Entry(root, font=("DejaVu Sans", 14)); field.insert(0, "4200"); field.pack()
field.bind("<Control-a>", lambda _: (field.select_range(0, "end"), "break")[1])
report = lambda *_: (sys.stdin.readline(), print(field.get(), flush=True))
root.createfilehandler(sys.stdin, tk.READABLE, report)
root.mainloop()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with running(sys.executable, "-c", script, **pipes) as process:

        def content():
            print(file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        eventually(lambda: name in desktop.applications())
        content()
        yield content
    eventually(lambda: name not in desktop.applications())
