"""handraise init"""

import secrets
from importlib.resources import files
from pathlib import Path

import click

from handraise.cli.common import DEFAULT_CONFIG, config_option, console, fail
from handraise.util.files import TEXT_ENCODING


@click.command()
@config_option
def init(config: Path) -> None:
    """Write a starter config, with fresh tokens in .env beside it."""
    from dotenv import dotenv_values, set_key

    if config.exists():
        fail(f"{config} exists already. Move it, or name another file with --config.")
    config.parent.mkdir(parents=True, exist_ok=True)
    env = config.parent / ".env"
    env.touch(mode=0o600)
    for name in ("AGENT_TOKEN", "MY_TOKEN", "METRICS_TOKEN"):
        if not dotenv_values(env, encoding=TEXT_ENCODING).get(name):
            set_key(env, name, f"hr_{secrets.token_hex(24)}", quote_mode="never")
    config.write_bytes(files(__package__).joinpath("starter.yaml").read_bytes())
    option = "" if config == DEFAULT_CONFIG else f" --config {config}"
    console().print(
        f"Wrote {config}, and its tokens to {env}. Keep .env and .handraise/ out of version control.\n\n"
        f"  handraise serve{option}\n"
        f"  handraise login me{option}     # in another terminal: a link to the inbox\n\n"
        f"An agent needs HANDRAISE_URL=http://127.0.0.1:8420, and AGENT_TOKEN's value as HANDRAISE_TOKEN."
    )
