"""handraise tokens"""

from datetime import datetime
from typing import Any

import click

from handraise.agent_runtime.protocol.enrolled import or_enrolled
from handraise.cli.common import print_json
from handraise.cli.people.requests import Service, service_options
from handraise.model.view import TokenPage
from handraise.privacy.invisible import one_line
from handraise.util import distribution


@click.group()
def tokens() -> None:
    """The tokens of enrolled agents: your own, or everyone's for an admin."""


def _service(where: dict[str, Any]) -> Service:
    """Beside a config this reads the store, as the operator. Elsewhere the machine's own token will do."""
    service = Service(**where)
    if distribution.HAS_SERVICE and service.config.exists() and not service.url:
        return service
    return Service(*or_enrolled(service.url, service.token), service.config)


@tokens.command("list")
@service_options
def list_tokens(as_json: bool, **where: Any) -> None:
    """List them, newest first, with their last use."""
    if (service := _service(where)).token:
        with service.api() as api:
            page = api.tokens()
    else:
        commands = service.commands()
        from handraise.bot.commands.access import OPERATOR
        from handraise.bot.enrollment import tokens as stored

        page = TokenPage(stored.list_tokens(commands, OPERATOR))
    if as_json:
        return print_json(page)
    width = max((len(each.agent) for each in page.items), default=0)
    for each in page.items:
        used = f"last used {_time(each.last_used_at)}" if each.last_used_at else "never used"
        click.echo(one_line(f"{each.id}  {each.agent:<{width}}  expires {_time(each.expires_at)}  {used}"))
    if not page.items:
        click.echo("No agent is enrolled.")


@tokens.command()
@click.argument("token_id", metavar="ID")
@service_options
def revoke(token_id: str, as_json: bool, **where: Any) -> None:
    """End the token with this ID, as `tokens list` shows it."""
    if (service := _service(where)).token:
        with service.api() as api:
            revoked = api.revoke_token(token_id.strip().lower())
    else:
        commands = service.commands()
        from handraise.bot.commands.access import OPERATOR
        from handraise.bot.enrollment import tokens as stored

        revoked = stored.revoke(commands, OPERATOR, "cli", token_id.strip().lower())
    print_json(revoked) if as_json else click.echo(one_line(f"The token of {revoked.agent} is revoked."))


def _time(moment: datetime) -> str:
    return f"{moment.astimezone():%F %R}"
