"""handraise init"""

from pathlib import Path

import click

from handraise.cli.common import config_option, console, fail


class _Platforms(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        from handraise.connectors.registry import connector_types, onboarding_of

        return [name for name in connector_types() if onboarding_of(name)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        from handraise.cli.admin.onboarding.command import command_for
        from handraise.connectors.registry import onboarding_of
        from handraise.util.spelling import nearest

        if (onboarding := onboarding_of(name := cmd_name.lower())) is None:
            ctx.fail(f"No such platform {cmd_name!r}; {nearest(cmd_name, self.list_commands(ctx))}")
        return command_for(name, onboarding)


@click.group(cls=_Platforms, invoke_without_command=True, subcommand_metavar="[PLATFORM]")
@config_option
@click.pass_context
def init(ctx: click.Context, config: Path) -> None:
    """Write a starter config, with fresh tokens in .env beside it. With a PLATFORM, send a first card too."""
    from handraise.cli.admin.onboarding.config_file import config_flag, env_of, write_starter

    if ctx.invoked_subcommand:
        ctx.default_map = {ctx.invoked_subcommand: {"config": config}}
        return
    if config.exists():
        fail(f"{config} exists already. Move it, or name another file with --config.")
    write_starter(config)
    option = config_flag(config)
    console().print(
        f"Wrote {config}, and its tokens to {env_of(config)}."
        " Keep .env and .handraise/ out of version control.\n\n"
        f"  handraise serve{option}\n"
        f"  handraise login me{option}     # in another terminal: a link to the inbox\n"
        f"  handraise init slack{option}   # cards in a chat; --help lists the platforms\n\n"
        f"An agent needs HANDRAISE_URL=http://127.0.0.1:8420, and AGENT_TOKEN's value as HANDRAISE_TOKEN."
    )
