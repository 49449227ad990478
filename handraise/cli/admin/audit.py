"""handraise audit"""

import io
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from handraise.cli.admin.audit_history import tail, who_could
from handraise.cli.common import (
    config_option,
    console,
    fail,
    json_option,
    open_commands,
    print_json,
)
from handraise.util.files import replacing, text_of

if TYPE_CHECKING:
    from handraise.bot.audit.checking import Report
    from handraise.bot.audit.verify import Watch
    from handraise.bot.commands.handler import Commands
    from handraise.store.blobs.screenshots import Screenshots


@click.group()
def audit() -> None:
    """Verify, export, follow and question the record."""


audit.add_command(who_could)
audit.add_command(tail)


_DAY_FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S%z"]


@audit.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path), required=False)
@click.option(
    "--key", multiple=True, metavar="KEY", help="A public key from `audit key`, or a file that holds it."
)
@click.option(
    "--screenshots",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder exported with the file.",
)
@click.option("--expect", help="A head noted earlier, which the record must still hold.")
@config_option
@json_option
def verify(
    file: Path | None,
    key: tuple[str, ...],
    screenshots: Path | None,
    expect: str | None,
    config: Path,
    as_json: bool,
) -> None:
    """Check the chain, the seals and the screenshots. Exits 1 and names the first bad entry if any fails.

    FILE is an export. Without one, the live store is checked.
    """
    import re
    from dataclasses import asdict

    from handraise.bot.audit import verify_export, verify_store

    keys = [found for each in key or [] for found in _keys_in(each)]
    expect = expect and expect.strip().lower()
    if expect is not None and not re.fullmatch(r"[1-9]\d{0,17}:[0-9a-f]{64}", expect):
        fail(
            "--expect takes a head as `audit verify` prints it: the entry's number, a colon and its hash.", 2
        )
    if file is None:
        commands = open_commands(config)
        with _progress("Verifying", _entries(commands), lambda line: 1) as watch:
            report = verify_store(
                commands.store, commands.setup.keyring, keys=keys, expect=expect, watch=watch
            )
    else:
        if not keys:
            fail("Give the public key with --key. Its owner prints it with `handraise audit key`.", 2)
        if file.suffix.lower() == ".csv":
            fail("CSV is for reading, and holds no seals. Verify an export in JSON Lines.", 2)
        with _progress("Verifying", file.stat().st_size, len) as watch:
            report = verify_export(file, keys, screenshots=_folder(screenshots), expect=expect, watch=watch)
        if not report.entries and not report.segments and report.closed_at is None:
            fail(
                f"{file} holds no entry or seal. Give a file that `handraise audit export` wrote, as it was."
            )
    if as_json:
        print_json({"ok": report.ok, **asdict(report)})
    else:
        console().print(
            _summary(report) if report.ok else _faults(report), style=None if report.ok else "red"
        )
    sys.exit(0 if report.ok else 1)


@audit.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@click.option(
    "--format",
    type=click.Choice(["jsonl", "csv"], case_sensitive=False),
    help="Default: csv for a .csv file, else jsonl.",
)
@click.option(
    "--screenshots",
    type=click.Path(file_okay=False, path_type=Path),
    help="Copy the screenshots into this folder.",
)
@click.option("--since", type=click.DateTime(_DAY_FORMATS), metavar="DATE", help="CSV only: from this time.")
@click.option(
    "--until", type=click.DateTime(_DAY_FORMATS), metavar="DATE", help="CSV only: before this time."
)
@config_option
def export(
    file: Path | None,
    format: str | None,
    screenshots: Path | None,
    since: datetime | None,
    until: datetime | None,
    config: Path,
) -> None:
    """Write the record as JSON Lines, which can be verified offline, or as CSV for a spreadsheet.

    Without FILE, it goes to standard output.
    """
    from handraise.bot.audit.export import export_csv, export_lines

    as_csv = format == "csv" or (format is None and file is not None and file.suffix.lower() == ".csv")
    if (since or until) and not as_csv:
        fail("Only the whole record can be verified. For a period, add --format csv.", 2)
    commands, pictures = open_commands(config), _folder(screenshots)
    zone = commands.setup.config.timezone
    start, end = (each and each.replace(tzinfo=each.tzinfo or zone).timestamp() for each in (since, until))
    if screenshots is not None:
        screenshots.mkdir(parents=True, exist_ok=True)
    with _output(file) as out, _progress("Exporting", _entries(commands), lambda line: 1) as watch:
        if as_csv:
            report = export_csv(
                commands.store,
                commands.setup.keyring,
                out,
                since=start or -inf,
                until=end or inf,
                screenshots=pictures,
                watch=watch,
            )
        else:
            report = export_lines(
                commands.store, commands.setup.keyring, out, screenshots=pictures, watch=watch
            )
    if not report.ok:
        fail(f"The record was written as it stands.\n{_faults(report)}")
    if file is not None:
        console(stderr=True).print(
            f"Wrote {file}. The record has {report.entries:,} entries.\nHead: {report.head}"
        )


@audit.command()
@config_option
@json_option
def key(config: Path, as_json: bool) -> None:
    """Print the public key that verifies an export."""
    from handraise.bot.audit.lines import public_keys
    from handraise.bot.commands.handler import Commands

    current, *former = public_keys(Commands.open(config).setup.keyring)
    if as_json:
        print_json({"key": current, "former": former})
    else:
        click.echo(current)


@audit.command()
@config_option
def seal(config: Path) -> None:
    """Seal all events now, with the current key. Run it before you retire an old key."""
    from handraise.bot.audit import seal_events
    from handraise.store.audit.record import read_head

    commands = open_commands(config)
    # So that there is a new seal, which vouches for the former keys, even when nothing has happened.
    commands.record("seal_asked", via="cli")
    seal_events(commands, at_once=True)
    click.echo(f"Sealed up to segment {read_head(commands.store).segment:,}.")


@audit.command()
@click.option("--checked", is_flag=True, help="You have checked what agents did meanwhile: let them go on.")
@config_option
def restored(checked: bool, config: Path) -> None:
    """Say that Redis was restored from a backup, so that agents wait until an admin has checked."""
    from handraise.bot.audit import notice_rollback
    from handraise.bot.commands.access import OPERATOR
    from handraise.bot.commands.handler import Commands
    from handraise.bot.commands.stop_switch import switch
    from handraise.store.audit.rollback_marker import mark_restored
    from handraise.store.coordination.stops import ALL

    if checked:
        commands = open_commands(config)
        notice_rollback(commands)
        switch(commands, OPERATOR, "cli", ALL, on=False)
        click.echo("The stop switch for all agents is off.")
    else:
        mark_restored(Commands.open(config).store.files)
        click.echo("Noted. Start Handraise: agents are stopped until `handraise audit restored --checked`.")


def _keys_in(given: str) -> list[str]:
    from handraise.bot.audit.lines import PUBLIC_KEY

    is_file = len(given) < 250 and Path(given).is_file()
    text = text_of(Path(given).read_bytes(), "replace") if is_file else given
    if not (keys := PUBLIC_KEY.findall(text.lower())):
        fail(
            "--key takes what `handraise audit key` prints (ed25519: and 64 digits), or a file with that.", 2
        )
    return keys


def _folder(path: Path | None) -> "Screenshots | None":
    from handraise.store.blobs.files import Folder
    from handraise.store.blobs.screenshots import Screenshots

    return Screenshots(Folder(path)) if path else None


def _entries(commands: "Commands") -> int:
    from handraise.store.audit.record import read_head

    head = read_head(commands.store)
    return head.seq + head.segment + 1


@contextmanager
def _output(path: Path | None) -> Iterator[TextIO]:
    try:
        with _replacing(path) as out:
            yield out
    except OSError as error:
        # A failed write, as on a full disk, does not say which file it was.
        error.filename = error.filename or path or "standard output"
        raise


@contextmanager
def _replacing(path: Path | None) -> Iterator[TextIO]:
    """A failed export leaves an earlier one in place."""
    if path is None or (path.exists() and not path.is_file()):
        with open(path or sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=bool(path)) as out:
            yield out
        return
    if not path.parent.is_dir():
        fail(f"There is no folder {path.parent}. Make it, or write elsewhere.", 2)
    with replacing(path) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        yield text
        text.detach()


@contextmanager
def _progress(title: str, total: int, size: Callable[[bytes], int]) -> Iterator["Watch"]:
    from rich.progress import Progress

    screen = console(stderr=True)
    with Progress(
        console=screen, transient=True, redirect_stdout=False, disable=not screen.is_terminal
    ) as bar:
        task = bar.add_task(title, total=total)

        def watch(lines: Iterable[bytes]) -> Iterator[bytes]:
            done = 0
            for number, line in enumerate(lines):
                done += size(line)
                if number % 500 == 0:
                    bar.update(task, completed=done)
                yield line

        yield watch


def _summary(report: "Report") -> str:
    closed = datetime.fromtimestamp(report.closed_at or 0, UTC)
    rows = {
        "Entries": f"{report.entries:,}, as of {closed:%Y-%m-%d %H:%M:%S} UTC",
        "Sealed": f"{report.sealed:,}",
        "Segments": f"{report.segments:,}",
        "Screenshots": "not checked; give --screenshots"
        if report.screenshots is None
        else f"{report.screenshots:,} match, {report.screenshots_expired:,} expired",
    }
    if report.requests is not None:
        rows["Decisions"] = (
            f"{report.requests:,} match their stored request, {report.requests_absent:,} have none"
        )
    if report.signatures:
        rows["Passkeys"] = f"{report.signatures:,} signed"
    if report.rewinds:
        rows["Rewinds"] = f"{report.rewinds:,}; what was not sealed before each is missing"
    rows["Head"] = report.head
    return "\n".join(["The record is intact.", *(f"{name + ':':<13}{value}" for name, value in rows.items())])


def _faults(report: "Report") -> str:
    from handraise.privacy.invisible import one_line

    lines = [f"The record does not verify. The first bad entry is {report.faults[0].entry}."]
    lines += [f"Entry {each.entry}: {one_line(each.problem)}." for each in report.faults]
    if more := report.fault_count - len(report.faults):
        lines.append(f"There are {more:,} more faults.")
    return "\n".join(lines)
