"""Tables whose cells stay text."""

from collections.abc import Iterable, Sequence

from rich.table import Table
from rich.text import Text

from handraise.cli.common import console


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints nothing where there are no rows. None is shown as a dash."""
    from handraise.privacy.invisible import one_line

    table = Table(box=None, pad_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*(Text("-" if cell is None else one_line(str(cell))) for cell in row))
    if table.row_count:
        out = console()
        if not out.is_terminal:
            out.width = 10_000  # A row stays on one line, for grep and for a file.
        out.print(f"\n{title}", style="bold")
        out.print(table)
