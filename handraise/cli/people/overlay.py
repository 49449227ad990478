"""`handraise overlay`"""

from contextlib import suppress
from typing import Literal, get_args

import click

from handraise.cli.common import fail
from handraise.util.i18n import Locale

Corner = Literal["bottom-right", "bottom-left", "top-right", "top-left"]


@click.command()
@click.option(
    "--token", envvar="HANDRAISE_PERSON_TOKEN", prompt="Your token", hide_input=True, help="A person's token."
)
@click.option(
    "--url", default="http://127.0.0.1:8420", show_default=True, envvar="HANDRAISE_URL", help="The server."
)
@click.option(
    "--corner",
    type=click.Choice(get_args(Corner)),
    default="bottom-right",
    show_default=True,
    help="Where the window stands.",
)
@click.option(
    "--locale",
    type=click.Choice(get_args(Locale)),
    default="en",
    show_default=True,
    help="The language of the buttons.",
)
def overlay(token: str, url: str, corner: Corner, locale: Locale) -> None:
    """Show your waiting requests in a corner of the screen, without taking the focus."""
    from handraise.cli.people.api import Api, ApiError

    try:
        from tkinter import TclError

        from handraise.cli.people.overlay_window.window import Overlay
    except ImportError:
        fail("The overlay needs Python's tkinter. Install it, for example with: apt install python3-tk")
    if not url.startswith(("http://", "https://")):
        fail("The overlay talks HTTP. Give --url the server's address, such as http://127.0.0.1:8420.", 2)
    if not (token.isascii() and token.strip() and token.strip().isprintable()):
        fail("That is not a token. Use the `token` of your entry under `people` in the config.", 2)
    try:
        api = Api(url, token.strip())
        api.page(mine=True, limit=1)
        window = Overlay(api, corner, locale)
    except ApiError as error:
        fail(str(error))
    except TclError as error:
        fail(f"The overlay needs a screen: {error}.")
    click.echo("The window appears when a request waits for you. Ctrl-C quits.", err=True)
    with suppress(KeyboardInterrupt):
        window.run()
