"""handraise test"""

import time
from pathlib import Path
from typing import Annotated

import typer

from handraise.cli.common import (
    DEFAULT_CONFIG,
    ConfigOption,
    JsonOption,
    console,
    fail,
    print_json,
    read_pairs,
)


def run_cases(
    cases: Annotated[Path, typer.Argument(help="A YAML list of requests, each with what to expect.")],
    people: Annotated[
        list[Path] | None, typer.Option(help="A CSV file in place of the people that are on the network.")
    ] = None,
    table: Annotated[list[str] | None, typer.Option(help="NAME=FILE, in place of that table.")] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Hold the rules against sample requests, without secrets, Redis or the network."""
    from handraise.bot.config.faults import ConfigError
    from handraise.bot.reports.offline import open_offline
    from handraise.bot.reports.policy_tests import read_samples, run_samples
    from handraise.privacy.masking import visible

    tables = {name: Path(file) for name, file in read_pairs(table or [], "--table", as_text=True).items()}
    try:
        setup, errors, unread = open_offline(config, time.time(), people or [], tables)
        if errors:
            raise ConfigError("\n".join(errors))
        verdicts = run_samples(setup, read_samples(cases, setup), time.time())
    except ConfigError as error:
        fail(visible(str(error)), 2)
    if as_json:
        print_json(verdicts)
        raise typer.Exit(bool(verdicts.failures))
    out, failed = console(), len(verdicts.failures)
    for failure in verdicts.failures:
        out.print(f"FAIL {visible(failure.case)}", style="red")
        out.print("\n".join(f"  {visible(each)}" for each in failure.differences))
    if unread:
        out.print(f"Taken as empty, since only the network has them: {', '.join(unread)}", style="yellow")
    if verdicts.unreached:
        out.print(f"No case reached: {', '.join(verdicts.unreached)}", style="yellow")
    out.print(f"{verdicts.cases - failed} passed, {failed} failed", style="red" if failed else "green")
    raise typer.Exit(bool(failed))
