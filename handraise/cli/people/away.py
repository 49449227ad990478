"""handraise away and back"""

from typing import Any

import click

from handraise.cli.common import print_json
from handraise.cli.people.requests import Service, service_options

_person_option = click.option("--person", default="me", help="Someone else; for admins.")


@click.command()
@click.argument("until")
@_person_option
@service_options
def away(until: str, person: str, as_json: bool, **where: Any) -> None:
    """Say that you are away, so that your deputy is asked.

    UNTIL is your last day away (2026-03-06), a time (2026-03-06 14:00) or a length (3d).
    """
    _set(Service(**where), person, until, as_json)


@click.command()
@_person_option
@service_options
def back(person: str, as_json: bool, **where: Any) -> None:
    """Say that you are no longer away."""
    _set(Service(**where), person, None, as_json)


def _set(service: Service, person: str, until: str | None, as_json: bool) -> None:
    with service.api() as api:
        absence = api.set_away(person, until)
    if as_json:
        print_json(absence)
    elif absence.until is None:
        click.echo(f"{absence.person} is not away.")
    else:
        cover = f"{absence.deputy} is asked instead" if absence.deputy else "They have no deputy"
        if absence.deputy_is_out:
            cover = f"Their deputy {absence.deputy} cannot stand in now, so nobody is asked instead"
        if absence.uncovered:
            cover += f". Nobody now stands in for {', '.join(absence.uncovered)}"
        click.echo(f"{absence.person} is away until {absence.until.astimezone():%F %H:%M %Z}. {cover}.")
