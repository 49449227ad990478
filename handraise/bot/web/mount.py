"""Adds the web pages to the app."""

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from handraise.bot.web import (
    away_page,
    bulk,
    failures,
    grants,
    inbox,
    insights_page,
    link_page,
    live,
    operations,
    request_page,
    sign_in,
    tasks,
)
from handraise.bot.web.rendering import STATIC
from handraise.bot.web.search.history import History


def mount_web(app: FastAPI) -> None:
    app.state.history = History(app.state.context.desk.store)
    for module in (
        inbox,
        bulk,
        request_page,
        tasks,
        grants,
        link_page,
        sign_in,
        operations,
        failures,
        insights_page,
        away_page,
    ):
        app.include_router(module.pages.router)
    app.include_router(live.router)
    app.mount("/static", StaticFiles(directory=STATIC))
