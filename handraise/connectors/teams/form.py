"""A card's form as Adaptive Card inputs."""

from handraise.connectors.card import Form, Input
from handraise.connectors.rest import Json
from handraise.connectors.teams.markup import inert


def controls(form: Form) -> list[Json]:
    return [_control(each) for each in form.inputs]


def _control(field: Input) -> Json:
    control: Json = {"id": field.name, "label": inert(field.label)}
    if field.value:
        control["value"] = field.value
    if field.hint:
        control["placeholder"] = inert(field.hint)
    if field.type == "date":
        return control | {"type": "Input.Date"}
    if field.type in ("select", "checks"):
        # An expanded list would read its titles as Markdown.
        choices = [{"title": inert(each.label), "value": each.value} for each in field.choices]
        return control | {
            "type": "Input.ChoiceSet",
            "style": "compact",
            "isMultiSelect": field.type == "checks",
            "choices": choices,
        }
    if field.type == "secret":
        return control | {"type": "Input.Text", "style": "Password"}
    return control | {"type": "Input.Text", "isMultiline": field.type == "multiline" or "\n" in field.value}
