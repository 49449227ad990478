"""Runs a command in this process, through the same `main` as the console script."""

import contextlib
import io
import sys
from typing import NamedTuple
from unittest.mock import patch

from handraise.cli.main import main
from handraise.util import exact_json


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return exact_json.loads(self.out)


def handraise(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", ["handraise", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as end:
            return Run(end.code or 0, out.getvalue(), err.getvalue())
