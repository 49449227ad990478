"""Puts the wire types into the OpenAPI document. Bodies are read by msgspec, which keeps money exact."""

from typing import Any, get_args

import msgspec

from handraise.core import limits
from handraise.core.case import Status
from handraise.core.commands import Answer, Report, TakeClaim
from handraise.core.envelope import Withdrawal
from handraise.core.request import Request
from handraise.core.task import TaskUpdate
from handraise.core.view import Page, RequestView, TaskView

_REF = "#/components/schemas/{name}"
_PROBLEM = {
    "type": "object",
    "required": ["type", "title", "status", "code", "detail"],
    "properties": {
        **{name: {"type": "string"} for name in ("type", "title", "code", "detail")},
        "status": {"type": "integer"},
        "errors": {"type": "object", "additionalProperties": {"type": "string"}},
    },
}


def _content(name: str, media_type: str = "application/json") -> dict[str, Any]:
    return {media_type: {"schema": {"$ref": _REF.format(name=name)}}}


def _parameter(name: str, place: str, **schema: Any) -> dict[str, Any]:
    return {"name": name, "in": place, "required": place == "path", "schema": schema}


def describe(
    answer: type, body: type | None = None, *, optional: bool = False, creates: bool = False
) -> dict[str, Any]:
    """The `openapi_extra` of a route that takes a token."""
    success = {"description": "Done", "content": _content(answer.__name__)}
    problem = {
        "description": "Refused (RFC 9457)",
        "content": _content("Problem", "application/problem+json"),
    }
    operation: dict[str, Any] = {
        "security": [{"token": []}],
        "responses": {
            "200": success,
            **({"201": success} if creates else {}),
            "422": problem,
            "default": problem,
        },
    }
    if body is not None:
        operation["requestBody"] = {"required": not optional, "content": _content(body.__name__)}
    return operation


def add_components(document: dict[str, Any]) -> None:
    shapes = [Request, Answer, Withdrawal, TakeClaim, Report, TaskUpdate, RequestView, Page, TaskView]
    _, schemas = msgspec.json.schema_components(shapes, ref_template=_REF)
    for bound in ("minimum", "maximum"):
        schemas["Bounds"]["properties"][bound] = {"type": ["number", "null"]}
    # The busiest routes read their parameters by hand, which is cheaper than having FastAPI do it.
    for path, operations in document["paths"].items():
        for operation in operations.values() if path.startswith("/v1/") and "{id}" in path else ():
            operation.setdefault("parameters", []).append(_parameter("id", "path", type="string"))
    document["paths"]["/v1/requests/{id}"]["get"]["parameters"] += [
        _parameter("wait", "query", type="number", minimum=0, maximum=limits.WAIT_SECONDS),
        _parameter("seen", "query", type="string", enum=list(get_args(Status))),
        _parameter("after", "query", type="integer"),
    ]
    components = document.setdefault("components", {})
    components["schemas"] = {**components.get("schemas", {}), **schemas, "Problem": _PROBLEM}
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
