"""handraise grants"""

from typing import Any

import click

from handraise.cli.common import print_json
from handraise.cli.people.requests import Service, print_page, service_options


@click.command()
@click.argument("grant_id", metavar="[ID]", required=False)
@click.option("--ended", is_flag=True, help="Also those that have ended.")
@click.option("--cursor", help="Go on from an earlier page.")
@service_options
def grants(grant_id: str | None, ended: bool, cursor: str | None, as_json: bool, **where: Any) -> None:
    """List the grants in force or, with an ID, the requests that one has approved."""
    from handraise.privacy.invisible import one_line

    with Service(**where).api() as api:
        if grant_id is not None:
            uses = api.grant_uses(grant_id, cursor)
            return print_json(uses) if as_json else print_page(uses, "It has approved nothing.")
        page = api.grants(ended=ended, cursor=cursor)
    if as_json:
        return print_json(page)
    for each in page.items:
        state = f"ended ({each.end_reason})" if each.ended_at else f"until {each.until.astimezone():%F %T}"
        click.echo(f"{each.id}  by {each.by}  {state}  uses: {each.uses}")
        click.secho("  " + one_line(f"Covers {each.covers}. Task: {each.task or '-'}"), dim=True)
    if not page.items:
        click.echo("No grants." if ended else "No grant is in force.")
    if page.next:
        click.echo(f"More: --cursor {page.next}", err=True)
