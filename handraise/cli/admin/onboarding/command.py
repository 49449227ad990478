"""The command for one platform: its credentials, the person, the config, and a card."""

import os
import re
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click
from pydantic import ValidationError

from handraise.bot.commands.handler import Commands
from handraise.bot.config.reader import load_config
from handraise.bot.serve.doctor import send_test_cards
from handraise.cli.admin.doctor import print_finding
from handraise.cli.admin.onboarding import config_file
from handraise.cli.admin.onboarding.service import running
from handraise.cli.common import config_option, console, fail, open_page, read_pairs
from handraise.connectors.base import Connector, Contact, DeliveryError, Diagnoses, Finding, Finds
from handraise.connectors.onboarding import Credential, Given, Onboarding, Page
from handraise.engine.rule import DIRECT

_LONGEST = 2000


def command_for(name: str, onboarding: Onboarding) -> click.Command:
    @click.command(name, help=f"Connect {onboarding.title}, and send yourself a first card.")
    @click.option("--email", help="Yours on the platform.")
    @click.option("--mobile", help="Yours on the platform.")
    @click.option("--account", help="Your id on the platform, in place of those.")
    @click.option("--person", default="me", show_default=True, help="Your name under `people`.")
    @click.option("--set", "pairs", multiple=True, help="KEY=VALUE, a further setting such as api_url.")
    @click.option("--port", type=int, default=8420, show_default=True, help="For the service, meanwhile.")
    @click.option(
        "--wait", type=click.FloatRange(1, 3600), default=300, help="Seconds to wait for the click."
    )
    @click.option("--card/--no-card", default=True, help="Send a card, or only write the config.")
    @config_option
    def connect(config: Path, person: str, port: int, wait: float, card: bool, **options: Any) -> None:
        if config.exists():
            load_config(config, needs_secrets=False)
        more = read_pairs(options["pairs"], "--set", as_text=True)
        given = _credentials(name, onboarding, config, more, options)
        settings = {}
        for each in onboarding.credentials:
            config_file.write_env(config, variable := _variable(name, each), given[each.key])
            os.environ[variable] = given[each.key]  # an exported one would win over .env
            settings[each.key] = f"${{{variable}}}"
        config_file.add_connector(config, name, more | settings)
        if onboarding.needs_public_url:
            given = {**given, "public_url": _public_url(config, onboarding, options["public_url"])}
        connector = load_config(config, needs_secrets=False).connectors[name]
        ids = {key: options[key].strip() for key in ("email", "mobile", "account") if options[key]}
        guided = onboarding.finish is not None and _can_ask()
        with running(config, port) if guided else nullcontext():
            if onboarding.finish is not None:
                _show(onboarding.finish(given))
            if guided:
                click.prompt("Press Enter when that is done", default="", show_default=False)
            contact = _find(connector, onboarding, person, ids)
        found = {"email": contact.email, "mobile": contact.mobile, name: contact.account}
        config_file.add_person(config, person, {key: value for key, value in found.items() if value})
        for finding in connector.diagnose([], [contact]) if isinstance(connector, Diagnoses) else ():
            if not finding.ok:
                print_finding(finding)
        env = config_file.env_of(config)
        console().print(f"Wrote {config} and {env}. Keep .env and .handraise/ out of version control.")
        works = not card or _send_card(config, port, name, person, wait)
        _say_what_is_next(config, name)
        sys.exit(not works)

    connect.params[:0] = [
        click.Option([_flag(each)], help=f"{each.label}. Default: {_variable(name, each)}.")
        for each in onboarding.credentials
    ]
    if onboarding.needs_public_url:
        connect.params.append(click.Option(["--public-url"], help="The service's https address."))
    return connect


def _public_url(config: Path, onboarding: Onboarding, given: str | None) -> str:
    url = (given or str(load_config(config, needs_secrets=False).config.public_url or "")).strip()
    while not re.fullmatch(r"https://[^\s/?#]+(/[^\s?#]*)?", url):
        why = f"{onboarding.title} sends each click to the service, at a public address that starts with https://."
        if not _can_ask():
            fail(f"{why} Give it with --public-url.", 2)
        url = click.prompt(f"\n{why} Which").strip()
    config_file.set_public_url(config, url := url.rstrip("/"))
    return url


def _flag(credential: Credential) -> str:
    return f"--{credential.key.replace('_', '-')}"


def _variable(name: str, credential: Credential) -> str:
    return f"{name}_{credential.key}".upper()


def _can_ask() -> bool:
    return sys.stdin.isatty()


def _show(page: Page) -> None:
    for name, content in page.files.items():
        Path(name).write_bytes(content)
        console().print(f"Wrote {name}.")
    if page.url:
        console().print(f"\nOpen {page.url}")
        open_page(page.url)
    for number, step in enumerate(page.steps, 1):
        console().print(f"  {number}. {step}")


def _credentials(
    name: str, onboarding: Onboarding, config: Path, more: Given, options: dict[str, Any]
) -> Given:
    """From the options, the environment or an earlier run; the rest is asked for."""
    variables = {**config_file.read_env(config), **os.environ}
    known = {
        each.key: options[each.key] or variables.get(_variable(name, each)) for each in onboarding.credentials
    }
    if not any(known.values()):
        _show(onboarding.create(more))
    given, position = dict(more), 0
    while position < len(onboarding.credentials):
        each = onboarding.credentials[position]
        if not (value := known.pop(each.key, None)):
            if not _can_ask():
                fail(f"{each.where} Give {_flag(each)}, or set {_variable(name, each)}.".strip(), 2)
            console().print(f"\n{each.where}".rstrip())
            value = click.prompt(each.label, default=given.get(each.key), hide_input=each.secret)
        given[each.key] = value.strip().strip("\"'")
        print_finding(finding := _checked(each, given))
        if finding.ok:
            position += 1
        elif not _can_ask():
            sys.exit(1)
        else:
            del given[each.key]
            # A refused secret may be right, and the id before it wrong.
            position -= each.secret and position > 0 and not onboarding.credentials[position - 1].secret
    return given


def _checked(credential: Credential, given: Given) -> Finding:
    if not re.fullmatch(rf"[!-~]{{1,{_LONGEST}}}", given[credential.key]):
        return Finding(False, credential.label, "This is empty, or more than the value. Copy it again.")
    try:
        return Finding(True, credential.label, (credential.check and credential.check(given)) or "")
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")])
        return Finding(False, credential.label, cause)
    except (DeliveryError, ValueError) as error:
        return Finding(False, credential.label, str(error))


def _find(connector: Connector, onboarding: Onboarding, person: str, ids: dict[str, str]) -> Contact:
    ways = " or ".join([*onboarding.found_by, "account"])
    while True:
        if not ids:
            if not _can_ask():
                fail(f"Say who you are on {onboarding.title}, with --{ways.replace('or ', 'or --')}.", 2)
            ids = _read_id(click.prompt(f"\nYour {ways} id on {onboarding.title}").strip(), onboarding)
        contact = Contact(person, person, **ids)
        try:
            account = contact.account or (connector.find(contact) if isinstance(connector, Finds) else None)
            cause = f"Nobody has that. {onboarding.account_hint}"
        except DeliveryError as error:
            account, cause = None, str(error)
        if account and not re.fullmatch(onboarding.account_pattern, account):
            account, cause = None, f"{account} is not an id. {onboarding.account_hint}"
        print_finding(Finding(bool(account), "Your account", account or cause))
        if account:
            return Contact(person, person, account, contact.email, contact.mobile)
        if not _can_ask():
            sys.exit(1)
        ids = {}


def _read_id(text: str, onboarding: Onboarding) -> dict[str, str]:
    if re.fullmatch(r"\S+@\S+", text):
        return {"email": text}
    digits = re.sub(r"[\s()-]", "", text)
    if "mobile" in onboarding.found_by and re.fullmatch(r"\+\d+|1\d{10}", digits):
        return {"mobile": digits}
    return {"account": text}


def _send_card(config: Path, port: int, name: str, person: str, wait: float) -> bool:
    with running(config, port):
        console().print(f"A card is on its way to you. Press Approve within {wait:g} s.")
        (finding,) = send_test_cards(Commands.open(config), wait, only=(name, person))
    print_finding(finding)
    return finding.ok


def _say_what_is_next(config: Path, name: str) -> None:
    rules, option = load_config(config, needs_secrets=False).config.rules, config_file.config_flag(config)
    used = {via.partition(":")[0] for rule in rules for step in rule.every_step for via in step.via}
    if not used & {name, DIRECT}:
        console().print(f"No rule sends cards there yet. Add `via: [{name}]` to a step.", style="yellow")
    console().print(
        f"\n  handraise serve{option}\n"
        f'  handraise ask refund "Refund order 8812?" --arg amount=1200{option}     # in another terminal'
    )
