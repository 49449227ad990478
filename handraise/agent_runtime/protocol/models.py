"""A Pydantic model as a flat form, and the answer as an instance of it."""

from decimal import Decimal
from typing import Any

from handraise.agent_runtime.errors import Invalid, invalid
from handraise.model.form import is_secret


def is_model(form: Any) -> bool:
    return isinstance(form, type) and hasattr(form, "model_json_schema")


def schema_of(model: Any) -> dict[str, Any]:
    schema = model.model_json_schema()
    definitions = schema.get("$defs", {})
    properties = schema.get("properties", {})
    return {
        "type": "object",
        "properties": {name: _flat(name, spec, definitions) for name, spec in properties.items()},
        "required": [
            name
            for name, spec in properties.items()
            if not _nullable(spec) and (name in schema.get("required", []) or _needs_its_default(spec))
        ],
    }


def _needs_its_default(spec: dict[str, Any]) -> bool:
    """A person may empty an optional field, which only plain text can take without becoming None."""
    is_plain_text = spec.get("type") == "string" and not spec.keys() & {
        "enum",
        "format",
        "minLength",
        "pattern",
    }
    return spec.get("default") not in (None, "") and not is_plain_text and not is_secret(spec)


def values_of(answer: Any) -> Any:
    """`suggested` or `default`, which may be given as an instance."""
    if not hasattr(answer, "model_dump"):
        return answer
    import msgspec

    fields = schema_of(type(answer))["properties"]
    values = answer.model_dump(by_alias=True, exclude_none=True)
    shown = {name: value for name, value in values.items() if not is_secret(fields.get(name, {}))}
    return msgspec.to_builtins(shown, builtin_types=(Decimal,), enc_hook=str)


def instance_of(model: Any, values: dict[str, Any], request_id: str) -> Any:
    from pydantic import ValidationError

    schema = model.model_json_schema()
    blanks = {name: None for name in schema.get("required", []) if _nullable(schema["properties"][name])}
    try:
        return model.model_validate(blanks | values, strict=False)
    except ValidationError as error:
        # Pydantic's own message quotes the input, which may be secret.
        errors = {".".join(map(str, each["loc"])): each["msg"] for each in error.errors()}
    faults = "; ".join(f"{name}: {message}" for name, message in errors.items())
    detail = f"The answer to request {request_id} does not fit {model.__name__} ({faults}). Ask again."
    raise Invalid({"status": 422, "code": "unfit_answer", "detail": detail, "errors": errors})


def _nullable(spec: dict[str, Any]) -> bool:
    return {"type": "null"} in spec.get("anyOf", []) or None in spec.get("enum", [])


def _flat(name: str, spec: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    spec = dict(spec)
    if "anyOf" in spec:
        branches = [each for each in spec.pop("anyOf") if each.get("type") != "null"]
        kinds = [each.get("type") for each in branches]
        if kinds in (["number", "string"], ["integer", "number"], ["number", "integer"]):
            branches = [branches[kinds.index("number")]]  # a Decimal, or int | float
        if len(branches) != 1:
            raise invalid(f"form field {name!r} has several types. Give it one, or make it optional.")
        return _flat(name, branches[0] | spec, definitions)
    if "$ref" in spec:
        shared = definitions[spec.pop("$ref").rpartition("/")[2]]
        # An enum's title and docstring describe the class, not this field.
        unnamed = {key: value for key, value in shared.items() if key not in ("title", "description")}
        return _flat(name, unnamed | spec, definitions)
    if "const" in spec:
        spec["enum"] = [spec.pop("const")]
    if "enum" in spec:
        spec["enum"] = [each for each in spec["enum"] if each is not None]
    # A secret's default stays in the model, which fills it in on this side.
    if spec.get("default") is None or is_secret(spec):
        spec.pop("default", None)
    elif spec.get("type") == "number" and isinstance(spec["default"], str):
        spec["default"] = Decimal(spec["default"])
    return {"title": name.replace("_", " ").title()} | spec
