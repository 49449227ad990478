"""`handraise login`."""

from typing import Annotated

import typer

from handraise.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, console, open_desk, print_json


def login(
    person: Annotated[str, typer.Argument(help="A name under `people` in the config.")],
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Print a link that signs a person in to the web inbox, once."""
    from handraise.bot.web.auth.sign_in_links import sign_in_link

    desk = open_desk(config)
    url, lifetime = sign_in_link(desk, person), desk.setup.config.sign_in.link_lifetime
    if as_json:
        print_json({"person": person, "url": url, "expires_in": lifetime})
        return
    console(stderr=True).print(f"This link signs {person} in. It works once, for {lifetime / 60:g} minutes.")
    typer.echo(url)
