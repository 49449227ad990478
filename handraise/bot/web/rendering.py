"""Templates into responses."""

import hashlib
from functools import cache, partial
from pathlib import Path
from typing import Any

from fastapi import Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from handraise.bot.cards import wording
from handraise.bot.web import times
from handraise.bot.web.visit import Visit
from handraise.model.case import LEARNED_BASIS
from handraise.privacy.invisible import visible
from handraise.privacy.masking import without_secrets
from handraise.store.coordination.stops import read_stops
from handraise.util.diffs import is_diff
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem

STATIC = Path(__file__).with_name("static")


def _shown(value: Any) -> Any:
    """Whatever a template prints has its invisible characters spelt out."""
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    assets = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(STATIC.iterdir())))
    environment.globals.update(
        assets=assets.hexdigest()[:12],
        LEARNED_BASIS=LEARNED_BASIS,
        RISKS=wording.RISKS,
        TRIGGERS=wording.TRIGGERS,
        wording=wording,
    )
    environment.filters["masked"] = without_secrets
    environment.tests["diff"] = is_diff
    return environment


def render(visit: Visit, template: str, status: int = 200, /, **values: Any) -> Response:
    router = visit.setup.router

    shared = {
        "visit": visit,
        "say": lambda sentence, /, **given: times.said(visit, Phrase(sentence, **given)),
        "said": partial(times.said, visit),
        "url": visit.url,
        "when": partial(times.when, visit),
        "day": times.day,
        "name": router.display_name,
        "names": lambda people: ", ".join(map(router.display_name, people)),
        "notices": [],
    }
    return HTMLResponse(_environment().get_template(template).render(shared | values), status)


def render_inside(visit: Visit, template: str, status: int = 200, /, **values: Any) -> Response:
    """A page within the signed-in frame."""
    frame = {
        "count": f"{len(visit.waiting):,}" if visit.waiting else "",
        "stops": read_stops(visit.commands.store),
        "away_until": visit.setup.router.away_until(visit.caller.name, visit.now),
        "notices": visit.take_notices(),
    }
    return render(visit, template, status, **frame | values)


def render_problem(visit: Visit, problem: Problem) -> Response:
    detail, next_path = problem.detail.text(visit.locale), problem.members.get("next")
    response = render(visit, "problem.html", problem.status, detail=detail, next_path=next_path)
    if problem.status in (429, 503):
        response.headers["Retry-After"] = "60"
    return response
