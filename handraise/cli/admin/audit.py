"""handraise audit"""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from enum import StrEnum
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from handraise.cli.common import (
    DEFAULT_CONFIG,
    ConfigOption,
    JsonOption,
    console,
    fail,
    open_desk,
    print_json,
)

if TYPE_CHECKING:
    from handraise.bot.audit.checking import Report
    from handraise.bot.audit.verify import Watch
    from handraise.bot.commands.handler import Desk
    from handraise.store.blobs.screenshots import Screenshots

audit = typer.Typer(help="Verify and export the record.", no_args_is_help=True, rich_markup_mode=None)

_DAY_FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S%z"]


class Format(StrEnum):
    jsonl = "jsonl"
    csv = "csv"


@audit.command()
def verify(
    file: Annotated[
        Path | None, typer.Argument(exists=True, dir_okay=False, help="An export. Default: the live store.")
    ] = None,
    key: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="A public key from `audit key`, or a file that holds it."),
    ] = None,
    screenshots: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="The folder exported with the file.")
    ] = None,
    expect: Annotated[
        str | None, typer.Option(help="A head noted earlier, which the record must still hold.")
    ] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    json: JsonOption = False,
) -> None:
    """Check the chain, the seals and the screenshots. Exits 1 and names the first bad entry if any fails."""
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
        desk = open_desk(config)
        with _progress("Verifying", _entries(desk), lambda line: 1) as watch:
            report = verify_store(desk.store, desk.setup.keyring, keys=keys, expect=expect, watch=watch)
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
    if json:
        print_json({"ok": report.ok, **asdict(report)})
    else:
        console().print(
            _summary(report) if report.ok else _faults(report), style=None if report.ok else "red"
        )
    raise typer.Exit(0 if report.ok else 1)


@audit.command()
def export(
    file: Annotated[Path | None, typer.Argument(dir_okay=False, help="Default: standard output.")] = None,
    format: Annotated[
        Format | None, typer.Option(case_sensitive=False, help="Default: csv for a .csv file, else jsonl.")
    ] = None,
    screenshots: Annotated[
        Path | None, typer.Option(file_okay=False, help="Copy the screenshots into this folder.")
    ] = None,
    since: Annotated[
        datetime | None, typer.Option(formats=_DAY_FORMATS, metavar="DATE", help="CSV only: from this time.")
    ] = None,
    until: Annotated[
        datetime | None,
        typer.Option(formats=_DAY_FORMATS, metavar="DATE", help="CSV only: before this time."),
    ] = None,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Write the record as JSON Lines, which can be verified offline, or as CSV for a spreadsheet."""
    from handraise.bot.audit.export import export_csv, export_lines

    as_csv = format is Format.csv or (format is None and file is not None and file.suffix.lower() == ".csv")
    if (since or until) and not as_csv:
        fail("Only the whole record can be verified. For a period, add --format csv.", 2)
    desk, pictures = open_desk(config), _folder(screenshots)
    zone = desk.setup.config.timezone
    start, end = (each and each.replace(tzinfo=each.tzinfo or zone).timestamp() for each in (since, until))
    if screenshots is not None:
        screenshots.mkdir(parents=True, exist_ok=True)
    with _output(file) as out, _progress("Exporting", _entries(desk), lambda line: 1) as watch:
        if as_csv:
            report = export_csv(
                desk.store,
                desk.setup.keyring,
                out,
                since=start or -inf,
                until=end or inf,
                screenshots=pictures,
                watch=watch,
            )
        else:
            report = export_lines(desk.store, desk.setup.keyring, out, screenshots=pictures, watch=watch)
    if not report.ok:
        fail(f"The record was written as it stands.\n{_faults(report)}")
    if file is not None:
        console(stderr=True).print(
            f"Wrote {file}. The record has {report.entries:,} entries.\nHead: {report.head}"
        )


@audit.command()
def key(config: ConfigOption = DEFAULT_CONFIG, json: JsonOption = False) -> None:
    """Print the public key that verifies an export."""
    from handraise.bot.audit.lines import public_keys
    from handraise.bot.commands.handler import Desk

    current, *former = public_keys(Desk.open(config).setup.keyring)
    if json:
        print_json({"key": current, "former": former})
    else:
        typer.echo(current)


@audit.command()
def seal(config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Seal all events now, with the current key. Run it before you retire an old key."""
    from handraise.bot.audit import seal_events
    from handraise.store.audit.record import read_head

    desk = open_desk(config)
    # So that there is a new seal, which vouches for the former keys, even when nothing has happened.
    desk.record("seal_asked", via="cli")
    seal_events(desk, at_once=True)
    typer.echo(f"Sealed up to segment {read_head(desk.store).segment:,}.")


@audit.command()
def restored(
    checked: Annotated[
        bool, typer.Option("--checked", help="You have checked what agents did meanwhile: let them go on.")
    ] = False,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Say that Redis was restored from a backup, so that agents wait until an admin has checked."""
    from handraise.bot.audit import notice_rewind
    from handraise.bot.commands.access import OPERATOR
    from handraise.bot.commands.handler import Desk
    from handraise.bot.commands.stop_switch import switch
    from handraise.store.audit.rollback_marker import mark_restored
    from handraise.store.coordination.stops import ALL

    if checked:
        desk = open_desk(config)
        notice_rewind(desk)
        switch(desk, OPERATOR, "cli", ALL, on=False)
        typer.echo("The stop switch for all agents is off.")
    else:
        mark_restored(Desk.open(config).store.files)
        typer.echo("Noted. Start Handraise: agents are stopped until `handraise audit restored --checked`.")


def _keys_in(given: str) -> list[str]:
    from handraise.bot.audit.lines import PUBLIC_KEY

    is_file = len(given) < 250 and Path(given).is_file()
    text = Path(given).read_text("utf-8-sig", errors="replace") if is_file else given
    if not (keys := PUBLIC_KEY.findall(text.lower())):
        fail(
            "--key takes what `handraise audit key` prints (ed25519: and 64 digits), or a file with that.", 2
        )
    return keys


def _folder(path: Path | None) -> "Screenshots | None":
    from handraise.store.blobs.files import Folder
    from handraise.store.blobs.screenshots import Screenshots

    return Screenshots(Folder(path)) if path else None


def _entries(desk: "Desk") -> int:
    from handraise.store.audit.record import read_head

    head = read_head(desk.store)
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
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("w", encoding="utf-8", newline="") as out:
            yield out
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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
    if report.rewinds:
        rows["Rewinds"] = f"{report.rewinds:,}; what was not sealed before each is missing"
    rows["Head"] = report.head
    return "\n".join(["The record is intact.", *(f"{name + ':':<13}{value}" for name, value in rows.items())])


def _faults(report: "Report") -> str:
    from handraise.privacy.masking import one_line

    lines = [f"The record does not verify. The first bad entry is {report.faults[0].entry}."]
    lines += [f"Entry {each.entry}: {one_line(each.problem)}." for each in report.faults]
    if more := report.fault_count - len(report.faults):
        lines.append(f"There are {more:,} more faults.")
    return "\n".join(lines)
