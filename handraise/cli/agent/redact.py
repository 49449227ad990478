"""`handraise redact`: screenshots on disk, redacted as the SDK does before it sends one."""

import sys
from collections import Counter
from pathlib import Path

import click

from handraise.cli.common import console, fail, json_option, print_json
from handraise.privacy.categories import KINDS
from handraise.util.files import write_whole
from handraise.util.problem import Problem, invalid

_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp")


@click.command()
@click.argument("source", type=click.Path(path_type=Path), metavar="IN")
@click.argument("target", type=click.Path(path_type=Path), metavar="OUT")
@click.option(
    "--pattern", multiple=True, help="A regular expression for more text to cover. Repeat for several."
)
@click.option(
    "--keep",
    multiple=True,
    metavar="KIND",
    help=f"Leave a kind in sight: {', '.join(KINDS)}. Repeat for several.",
)
@json_option
def redact(
    source: Path, target: Path, pattern: tuple[str, ...], keep: tuple[str, ...], as_json: bool
) -> None:
    """Cover personal data and secrets in screenshots.

    IN is an image or a folder of images, and OUT a .png file or a folder.
    """
    from PIL import Image
    from rich.progress import MofNCompleteColumn, Progress

    from handraise.privacy.invisible import visible
    from handraise.redaction import prepare_screenshot

    stderr = console(stderr=True)
    patterns = list(pattern)
    try:
        jobs, others = _plan(source, target)
        # A bad pattern or a missing extra is said once, not for each file.
        prepare_screenshot(Image.new("RGB", (1, 1)), redact=True, patterns=patterns, keep=keep or [])
    except Problem as problem:
        fail(visible(str(problem)), 2)

    results: list[dict[str, object]] = []
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
        for path, output in progress.track(jobs.items(), description="Redacting"):
            try:
                prepared = prepare_screenshot(path, redact=True, patterns=patterns, keep=keep or [])
                output.parent.mkdir(parents=True, exist_ok=True)
                write_whole(output, prepared.png)
            except (Problem, OSError) as error:
                stderr.print(visible(f"{path}: {error}"), style="red")
                results.append({"input": str(path), "error": str(error)})
            else:
                results.append({"input": str(path), "output": str(output), "covered": prepared.covered})

    failed = sum("error" in result for result in results)
    if as_json:
        print_json(results)
    else:
        click.echo(visible(f"Redacted {len(jobs) - failed} of {len(jobs)} into {target}."))
    if others:
        stderr.print(f"Files left out because they are not PNG, JPEG, WebP, GIF or BMP: {others}.")
    if failed:
        sys.exit(1)


def _plan(source: Path, target: Path) -> tuple[dict[Path, Path], int]:
    """Where each image goes, and how many files are not images."""
    if not source.exists():
        raise invalid(f"There is no file or folder {source}.")
    if source.is_dir():
        if target.is_file() or target.suffix.lower() in _SUFFIXES:
            raise invalid(f"{source} is a folder, so OUT has to be a folder too, not {target}.")
        # OUT may lie inside IN, and hold the results of an earlier run.
        inside = source.resolve() in target.resolve().parents
        files = [
            path
            for path in sorted(source.rglob("*"))
            if path.is_file() and not (inside and target.resolve() in path.resolve().parents)
        ]
        images = [
            path for path in files if path.suffix.lower() in _SUFFIXES and not path.name.startswith("._")
        ]
        if not images:
            raise invalid(f"{source} holds no PNG, JPEG, WebP, GIF or BMP file.")
        jobs = _in_folder(target, {path: path.relative_to(source) for path in images})
    elif target.is_dir() or not target.suffix:
        files, jobs = [source], _in_folder(target, {source: Path(source.name)})
    elif target.suffix.lower() == ".png":
        files, jobs = [source], {source: target}
    else:
        raise invalid(f"The result is a PNG, so name it {target.with_suffix('.png')}.")

    originals = {_identity(path) for path in jobs}
    for output in jobs.values():
        if output.exists() and _identity(output) in originals:
            raise invalid(f"That would overwrite the original {output}. Choose another OUT.")
    return jobs, len(files) - len(jobs)


def _in_folder(folder: Path, names: dict[Path, Path]) -> dict[Path, Path]:
    """a.jpg becomes a.png, or a.jpg.png where another file would get that name too."""
    wanted = Counter(str(name.with_suffix(".png")).lower() for name in names.values())
    wanted.update(str(name).lower() for name in names.values() if name.suffix.lower() != ".png")

    def output(name: Path) -> str | Path:
        if name.suffix.lower() == ".png":
            return name
        if wanted[str(name.with_suffix(".png")).lower()] == 1:
            return name.with_suffix(".png")
        longer = f"{name}.png"
        while longer.lower() in wanted:
            longer += ".png"
        return longer

    return {path: folder / output(name) for path, name in names.items()}


def _identity(path: Path) -> tuple[int, int]:
    """The same for two names of one file: links, or another letter case on macOS and Windows."""
    status = path.stat()
    return status.st_dev, status.st_ino
