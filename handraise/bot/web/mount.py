"""Adds the web pages to the app."""

from fastapi import FastAPI


def mount_web(app: FastAPI) -> None:
    pass
