"""`handraise passkeys`: what an admin does on the page, for when no other admin can."""

from pathlib import Path

import click

from handraise.cli.common import config_option, json_option, open_commands, print_json


@click.group()
def passkeys() -> None:
    """List, confirm and remove people's passkeys."""


@passkeys.command("list")
@config_option
@json_option
def list_passkeys(config: Path, as_json: bool) -> None:
    """Print everyone's, with their fingerprints."""
    from handraise.bot.passkeys.registry import passkeys_of
    from handraise.privacy.invisible import one_line
    from handraise.store.passkeys import holders

    commands = open_commands(config)
    rows = [
        {
            "person": person,
            "fingerprint": each.fingerprint,
            "confirmed_by": each.confirmed_by,
            "label": each.label,
        }
        for person in holders(commands.store)
        for each in passkeys_of(commands, person)
    ]
    if as_json:
        print_json(rows)
        return
    for row in rows:
        state = "confirmed" if row["confirmed_by"] else "not confirmed"
        click.echo(f"{row['person']}\t{row['fingerprint']}\t{state}\t{one_line(row['label'] or '')}")


def _add_command(what: str, help: str, done: str) -> None:
    @passkeys.command(what, help=help)
    @click.argument("person")
    @click.argument("fingerprint")
    @config_option
    def command(person: str, fingerprint: str, config: Path) -> None:
        from handraise.bot.passkeys import registry

        commands = open_commands(config)
        person = commands.setup.router.person_named(person) or person
        change = registry.confirm if what == "confirm" else registry.remove
        registry.tell(commands, person, change(commands, person, fingerprint, None, "cli"), what)
        click.echo(done)


_add_command(
    "confirm", "Confirm someone's first passkey, once they have read its fingerprint to you.", "Confirmed."
)
_add_command("remove", "Remove a passkey that is lost.", "Removed.")
