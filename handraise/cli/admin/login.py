"""`handraise login`."""

from pathlib import Path

import click

from handraise.cli.common import config_option, console, json_option, open_commands, print_json


@click.command()
@click.argument("person")
@config_option
@json_option
def login(person: str, config: Path, as_json: bool) -> None:
    """Print a link that signs a person in to the web inbox, once.

    PERSON is a name under `people` in the config.
    """
    from handraise.bot.web.auth.sign_in_links import sign_in_link

    commands = open_commands(config)
    url, lifetime = sign_in_link(commands, person), commands.setup.config.sign_in.link_lifetime
    if as_json:
        print_json({"person": person, "url": url, "expires_in": lifetime})
        return
    console(stderr=True).print(f"This link signs {person} in. It works once, for {lifetime / 60:g} minutes.")
    click.echo(url)
