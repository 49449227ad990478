"""handraise serve"""

from pathlib import Path

import click

from handraise.cli.common import config_option, fail


@click.command()
@config_option
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=int, default=8420, help="The port to listen on.", show_default=True)
@click.option("--only", multiple=True, help="Run only these parts: api, timers, workers, sockets.")
@click.option(
    "--api-processes",
    type=click.IntRange(1, 64),
    help="Default: up to one for each core, as the load needs them.",
)
def serve(config: Path, host: str, port: int, only: tuple[str, ...], api_processes: int | None) -> None:
    """Run Redis, the API, the timers, the workers and the chat sockets."""
    from handraise.bot.serve.logs import set_up_logging
    from handraise.bot.serve.supervisor import PARTS, Supervisor
    from handraise.util.spelling import nearest

    parts = [part.strip() for each in only or PARTS for part in each.split(",")]
    for part in parts:
        if part not in PARTS:
            fail(f"--only: unknown part {part!r}; {nearest(part, PARTS)}", 2)

    def announce(url: str | None) -> None:
        click.echo(
            f"Handraise is serving at {url}" if url else f"Handraise is running {', '.join(parts)}", err=True
        )

    set_up_logging()
    Supervisor(config, host, port, parts, api_processes).run(announce)
