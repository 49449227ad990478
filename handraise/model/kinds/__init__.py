"""The kinds of request, one object each. Nothing else compares a kind's name."""

from handraise.model.kinds.approve import Approve
from handraise.model.kinds.base import RequestKind
from handraise.model.kinds.choose import Choose
from handraise.model.kinds.input import Input
from handraise.model.kinds.notify import Notify
from handraise.model.kinds.take_over import TakeOver
from handraise.model.request import Request

KINDS: dict[str, RequestKind] = {
    each.name: each for each in (Approve(), Choose(), Input(), Notify(), TakeOver())
}


def kind_of(request: Request) -> RequestKind:
    return KINDS[request.kind]
