"""handraise serve"""

from typing import Annotated

import typer

from handraise.cli.common import DEFAULT_CONFIG, ConfigOption, console, fail


def serve(
    config: ConfigOption = DEFAULT_CONFIG,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: int = 8420,
    only: Annotated[
        list[str] | None,
        typer.Option(help="Run only these parts: api, timers, workers, sockets.", show_default=False),
    ] = None,
) -> None:
    """Run Redis, the API, the timers, the workers and the chat sockets."""
    from handraise.bot.serve.logs import set_up_logging
    from handraise.bot.serve.supervisor import PARTS, Supervisor
    from handraise.util.spelling import nearest

    parts = [part.strip() for each in only or PARTS for part in each.split(",")]
    for part in parts:
        if part not in PARTS:
            fail(f"--only: unknown part {part!r}; {nearest(part, PARTS)}", 2)

    def announce(url: str | None) -> None:
        console(stderr=True).print(
            f"Handraise is serving at {url}" if url else f"Handraise is running {', '.join(parts)}"
        )

    set_up_logging()
    Supervisor(config, host, port, parts).run(announce)
