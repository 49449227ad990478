"""Run by aiogram's own Python. Reads [name, payload] pairs, and prints what is wrong with each."""

import json
import sys

from aiogram import methods, types
from pydantic import BaseModel, ValidationError


def unknown_fields(node):
    if isinstance(node, BaseModel):
        yield from node.model_extra
        node = list(vars(node).values())
    for each in node if isinstance(node, list) else ():
        yield from unknown_fields(each)


def faults(name, payload):
    model = types.Update if name == "update" else getattr(methods, name[0].upper() + name[1:])
    try:
        return list(unknown_fields(model.model_validate(payload)))
    except ValidationError as error:
        return [str(error)]


print(json.dumps([faults(*each) for each in json.load(sys.stdin)]))
