"""A task's steps, screenshots, decisions and result, as one HTML file that needs nothing else."""

import base64
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from handraise.agent_runtime.protocol.decision import Decision
from handraise.model.form import as_text, form_fields
from handraise.model.images import open_picture
from handraise.model.request import Box, Request, options_of
from handraise.privacy.detectors import is_secret_name, mask_personal, mask_secrets
from handraise.redaction import PreparedScreenshot
from handraise.util.i18n import Locale, translate


def masked(text: str) -> str:
    return mask_personal(mask_secrets(text))


class TaskRecord:
    """It is only ever added to, so the file of an agent that was killed reads up to its last step."""

    def __init__(self, path: str | Path, task: str, goal: str, locale: Locale) -> None:
        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters["masked"] = masked
        environment.globals.update(say=partial(translate, locale), now=lambda: datetime.now().astimezone())
        source = files(__package__).joinpath("record.html").read_text("utf-8")
        self._parts = environment.from_string(source).module
        self._path = Path(path).expanduser()
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_text("")
        self._add("head", task, goal, locale)

    def step(self, text: str, shot: PreparedScreenshot | None = None, boxes: Sequence[Box] = ()) -> None:
        self._add("step", text, shot and _figure(shot, boxes))

    def question(self, request: Request, shot: PreparedScreenshot) -> None:
        boxes = [*request.highlight, *(each.box for each in options_of(request) if each.box)]
        self._add("question", request, _facts(request.args | request.context), _figure(shot, boxes))

    def answer(self, request: Request, decision: Decision) -> None:
        values = {name: value for name, value in decision.args.items() if value != request.args.get(name)}
        if decision.values is not None:
            secret = {field.name for field in form_fields(request.form) if field.secret}
            values = {name: "••••" if name in secret else value for name, value in decision.values.items()}
        choice = next((each.label for each in options_of(request) if each.id == decision.choice), None)
        self._add("answer", decision, choice, _facts(values))

    def result(self, ok: bool, detail: str) -> None:
        self._add("result", ok, detail)

    def end(self, error: BaseException | None) -> None:
        self._add("end", error is None, "" if error is None else f"{type(error).__name__}: {error}")

    def _add(self, part: str, *values: object) -> None:
        with self._path.open("a", encoding="utf-8", errors="replace") as file:
            file.write(getattr(self._parts, part)(*values))


def _facts(values: dict[str, Any]) -> dict[str, str]:
    return {name: "••••" if is_secret_name(name) else masked(as_text(v)) for name, v in values.items()}


def _figure(shot: PreparedScreenshot, boxes: Sequence[Box]) -> dict[str, Any]:
    width, height = open_picture(shot.png).size
    data = base64.b64encode(shot.png).decode()
    return {"data": data, "width": width, "height": height, "boxes": boxes, "scanned": shot.scanned}
