"""Adds the web pages to the app."""

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from handraise.bot.web import away_page, bulk, grants, inbox, link_page, live, request_page, tasks
from handraise.bot.web.admin import failures, insights_page, operations
from handraise.bot.web.auth import accounts_page, enrollment, passkeys, sign_in
from handraise.bot.web.plans import page as plan_page
from handraise.bot.web.rendering import STATIC
from handraise.bot.web.screen import page as screen_page
from handraise.bot.web.screen.socket import person_socket
from handraise.bot.web.search.history import History


def mount_web(app: FastAPI) -> None:
    app.state.history = History(app.state.context.commands.store)
    for module in (
        inbox,
        bulk,
        request_page,
        screen_page,
        plan_page,
        passkeys,
        tasks,
        grants,
        link_page,
        sign_in,
        enrollment,
        operations,
        failures,
        insights_page,
        away_page,
        accounts_page,
    ):
        app.include_router(module.pages.router)
    app.include_router(live.router)
    app.router.add_websocket_route("/requests/{id}/screen", person_socket)
    app.mount("/static", StaticFiles(directory=STATIC))
