"""handraise test"""

import sys
import time
from pathlib import Path

import click

from handraise.cli.common import (
    config_option,
    console,
    fail,
    json_option,
    print_json,
    read_pairs,
)


@click.command()
@click.argument("cases", type=click.Path(path_type=Path))
@click.option(
    "--people",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A CSV file in place of the people that are on the network.",
)
@click.option("--table", multiple=True, help="NAME=FILE, in place of that table.")
@config_option
@json_option
def run_cases(
    cases: Path, people: tuple[Path, ...], table: tuple[str, ...], config: Path, as_json: bool
) -> None:
    """Hold the rules against sample requests, without secrets, Redis or the network.

    CASES is a YAML list of requests, each with what to expect.
    """
    from handraise.bot.config.faults import ConfigError
    from handraise.bot.reports.offline import open_offline
    from handraise.bot.reports.policy_tests import read_samples, run_samples
    from handraise.privacy.invisible import visible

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
        sys.exit(bool(verdicts.failures))
    out, failed = console(), len(verdicts.failures)
    for failure in verdicts.failures:
        out.print(f"FAIL {visible(failure.case)}", style="red")
        out.print("\n".join(f"  {visible(each)}" for each in failure.differences))
    if unread:
        out.print(f"Taken as empty, since only the network has them: {', '.join(unread)}", style="yellow")
    if verdicts.unreached:
        out.print(f"No case reached: {', '.join(verdicts.unreached)}", style="yellow")
    out.print(f"{verdicts.cases - failed} passed, {failed} failed", style="red" if failed else "green")
    sys.exit(bool(failed))
