"""handraise demo"""

import os
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from handraise.cli.common import console, fail
from handraise.util.i18n import translate

if TYPE_CHECKING:
    from handraise.bot.commands.handler import Commands

# Connector -> its settings' variables, then those of the group and of your own id there.
_PLATFORMS = {
    "slack": (
        {"bot_token": "SLACK_BOT_TOKEN", "app_token": "SLACK_APP_TOKEN"},
        "SLACK_CHANNEL",
        "SLACK_USER_ID",
    ),
    "feishu": (
        {"app_id": "FEISHU_APP_ID", "app_secret": "FEISHU_APP_SECRET"},
        "FEISHU_CHAT_ID",
        "FEISHU_OPEN_ID",
    ),
}
_START_SECONDS = 120


@click.command()
@click.option("--port", type=int, default=0, help="0 takes any free one.")
@click.option("--locale", default="en", show_default=True, help="en or zh-CN.")
@click.option("--take-over", is_flag=True, help="Then take over a browser agent's screen. Needs Chromium.")
def demo(port: int, locale: str, take_over: bool) -> None:
    """Run everything, and an example agent that asks about a refund. Needs no account."""
    from handraise.bot.commands.handler import Commands
    from handraise.bot.web.auth.sign_in_links import sign_in_link
    from handraise.cli.admin.demo_agent import run_agent
    from handraise.cli.admin.demo_browser import find_chromium, run_browser_agent
    from handraise.store.redis.private_server import find_server
    from handraise.util import exact_json

    find_server()
    browser = find_chromium() if take_over else None
    token = secrets.token_hex(16)
    with tempfile.TemporaryDirectory(prefix="handraise-demo-") as folder:
        path = Path(folder) / "handraise.yaml"
        path.write_bytes(exact_json.encode(_config(token, locale)))
        commands = Commands.open(path)
        with _serving(commands, path, port):

            def announce(request_id: str) -> None:
                console().print(
                    "\nThe agent is blocked. Open this link, and approve, change or reject the refund:\n"
                )
                console().print(
                    f"  {sign_in_link(commands, 'you', f'/requests/{request_id}')}\n", style="bold"
                )
                for name in commands.setup.connectors:
                    console().print(f"The same card is on its way to {name}.")
                console().print("A link works once. Press Enter here for a new one.")
                threading.Thread(target=_print_links, args=(commands,), daemon=True).start()

            run_agent(commands.setup.public_url, token, announce)

            def announce_take_over(request_id: str) -> None:
                console().print("\nOpen this link, and press Take over:\n")
                console().print(
                    f"  {sign_in_link(commands, 'you', f'/requests/{request_id}')}\n", style="bold"
                )

            if browser:
                run_browser_agent(commands.setup.public_url, token, browser, announce_take_over)
            _linger(commands)


def _print_links(commands: "Commands") -> None:
    """One for each Enter. `handraise login` would need the demo's config, which is in a temporary folder."""
    from handraise.bot.web.auth.sign_in_links import sign_in_link

    # In a background job, reading the terminal then fails, and does not stop the demo.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN])
    with suppress(OSError):
        while os.read(0, 1000):
            console().print(f"  {sign_in_link(commands, 'you')}\n", style="bold")


def _config(token: str, locale: str) -> dict[str, Any]:
    you = {"name": "You", "email": os.environ.get("HANDRAISE_DEMO_EMAIL")}
    connectors, via = {}, []
    for name, (settings, group, account) in _PLATFORMS.items():
        missing = [variable for variable in settings.values() if not os.environ.get(variable)]
        if len(missing) == len(settings):
            continue
        if missing or not (os.environ.get(account) or you["email"]):
            wanted = missing[0] if missing else f"{account} (your id there) or HANDRAISE_DEMO_EMAIL"
            fail(f"To post the demo to {name}, also set {wanted}.")
        connectors[name] = {key: f"${{{variable}}}" for key, variable in settings.items()}
        if api_url := os.environ.get(f"{name.upper()}_API_URL"):
            connectors[name]["api_url"] = api_url
        you[name] = os.environ.get(account)
        via.append(f"{name}:{os.environ[group]}" if os.environ.get(group) else name)
    labels = {"amount": {"en": "Amount", "zh-CN": "金额"}, "order": {"en": "Order", "zh-CN": "订单"}}
    return {
        "locale": locale,
        "agents": {"order-bot": {"token": token}},
        "people": {"you": {key: value for key, value in you.items() if value}},
        "roles": {"finance": ["you"], "admin": ["you"]},
        "actions": {
            "refund": {
                "amount": {"label": labels["amount"], "unit": "CNY"},
                "order": {"label": labels["order"]},
            }
        },
        "sign_in": {
            "help": translate(
                "zh-CN" if locale == "zh-CN" else "en",
                "Press Enter in the demo's terminal, and it prints a new link.",
            )
        },
        "connectors": connectors,
        "rules": [{"name": "refunds", "timeout": "1d", "steps": [{"to": ["finance"], "via": via}]}],
    }


@contextmanager
def _serving(commands: "Commands", path: Path, port: int) -> Iterator[None]:
    # So that a `kill` stops the service too, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    command = [sys.executable, "-m", "handraise", "serve", "--config", str(path), "--port", str(port)]
    with (path.parent / "serve.log").open("w+") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log)
        try:
            until = time.monotonic() + _START_SECONDS
            while (
                not (commands.setup.data_dir / "url").exists()
                or not (commands.setup.data_dir / "url").read_text()
            ):
                if process.poll() is not None or time.monotonic() > until:
                    fail(f"Handraise did not start:\n{Path(log.name).read_text()}")
                time.sleep(0.05)
            commands.current.reload()
            yield
        finally:
            process.terminate()
            process.wait()


def _linger(commands: "Commands") -> None:
    """Long enough for the page and the cards to show the result."""
    from handraise.store.delivery import outbox

    if sys.stdin.isatty():
        console().print("\nThe inbox stays up, so look around. Press Ctrl-C to stop.")
        try:
            threading.Event().wait()
        except KeyboardInterrupt:
            return
    time.sleep(2)
    until = time.monotonic() + 10
    while time.monotonic() < until and any(
        outbox.backlog(commands.store, name) for name in commands.setup.connectors
    ):
        time.sleep(0.2)
