"""The table of /v1's routes, from which come both the routing and the OpenAPI document.

They are Starlette's plain routes: msgspec reads the bodies, which keeps money exact, so FastAPI's own reading
would only cost time.
"""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from fastapi import Request, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from handraise.bot.http.context import REFUSALS, refuse

Handler = Callable[[Request], Awaitable[Response]]

ROUTES: list[Route] = []
_PATHS: dict[str, dict[str, Any]] = {}
_SHAPES: dict[type, None] = {}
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


def route(
    method: str,
    path: str,
    answer: type | None,
    body: type | None = None,
    *,
    query: type | None = None,
    creates: bool = False,
    name: str = "",
    help: str = "",
    media_type: str = "application/json",
) -> Callable[[Handler], Handler]:
    """`answer`, `body` and `query` are Structs. With no `answer`, it is a PNG."""

    def add(handler: Handler) -> Handler:
        ROUTES.append(made := Route(f"/v1{path}", handler, methods=[method], name=name or None))
        content: dict[str, Any] = _content(answer, media_type) if answer else {"image/png": {}}
        done = {"description": "Done", "content": content}
        refused = {
            "description": "Refused (RFC 9457)",
            "content": {"application/problem+json": _ref("Problem")},
        }
        in_path = [
            {"name": each, "in": "path", "required": True, "schema": {"type": "string"}}
            for each in made.param_convertors
        ]
        operation: dict[str, Any] = {
            "operationId": made.name,
            "description": help or handler.__doc__,
            "security": [{"token": []}],
            "parameters": in_path + (_in_query(query) if query else []),
            "responses": {
                "200": done,
                **({"201": done} if creates else {}),
                "422": refused,
                "default": refused,
            },
        }
        if body is not None:
            required = any(field.required for field in msgspec.structs.fields(body))
            operation["requestBody"] = {"required": required, "content": _content(body)}
        _PATHS.setdefault(made.path_format, {})[method.lower()] = operation
        return handler

    return add


def directly(app: ASGIApp) -> ASGIApp:
    """The app, with these routes served past its layers, which cost an agent's call a tenth of its time."""
    by_method = {
        each: [route for route in ROUTES if each in (route.methods or ())] for each in ("GET", "POST")
    }

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        for each in by_method.get(scope.get("method", ""), ()):
            if found := each.path_regex.match(scope["path"]):
                scope["app"], scope["path_params"] = app, found.groupdict()
                request = Request(scope, receive, send)
                try:
                    response = await each.endpoint(request)
                except REFUSALS as error:
                    response = await refuse(request, error)
                return await response(scope, receive, send)  # type: ignore[no-any-return]
        return await app(scope, receive, send)

    return serve


def _ref(name: str) -> dict[str, Any]:
    return {"schema": {"$ref": _REF.format(name=name)}}


def _content(shape: type, media_type: str = "application/json") -> dict[str, Any]:
    _SHAPES[shape] = None
    return {media_type: _ref(shape.__name__)}


def _in_query(shape: type) -> list[dict[str, Any]]:
    fields = msgspec.json.schema_components([shape])[1][shape.__name__]["properties"]
    # What may be None is simply left out of a URL.
    return [
        {"name": name, "in": "query", "schema": each.get("anyOf", [each])[0]} for name, each in fields.items()
    ]


def add_to_document(document: dict[str, Any]) -> None:
    _, schemas = msgspec.json.schema_components(_SHAPES, ref_template=_REF)
    for bound in ("minimum", "maximum"):
        schemas["Bounds"]["properties"][bound] = {"type": ["number", "null"]}
    document["paths"] = _PATHS | document["paths"]
    components = document.setdefault("components", {})
    components["schemas"] = {**components.get("schemas", {}), **schemas, "Problem": _PROBLEM}
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
