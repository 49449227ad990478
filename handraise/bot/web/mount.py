"""Adds the web pages to the app."""

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from handraise.bot.web import inbox, insights_page, link_page, live, operations, request_page, sign_in
from handraise.bot.web.rendering import STATIC


def mount_web(app: FastAPI) -> None:
    for module in (inbox, request_page, link_page, sign_in, operations, insights_page):
        app.include_router(module.pages.router)
    app.include_router(live.router)
    app.mount("/static", StaticFiles(directory=STATIC))
