"""Prints the OpenAPI document of /v1, from which the TypeScript client's types are made."""

import json
from importlib.metadata import version
from typing import Any

from handraise.bot.api import gateways as gateways
from handraise.bot.api import plans as plans
from handraise.bot.api import receipts as receipts
from handraise.bot.api import requests as requests  # its routes add themselves to the table
from handraise.bot.api.routes import add_to_document

document: dict[str, Any] = {
    "openapi": "3.1.0",
    "info": {"title": "Handraise", "version": version("handraise")},
}
document["paths"] = {}
add_to_document(document)
print(json.dumps(document))
