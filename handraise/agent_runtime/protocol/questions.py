"""People's questions about a request that is being waited for, and the agent's answers."""

import inspect
import logging
from collections.abc import Callable
from typing import Any, Self

from handraise.agent_runtime.errors import HandraiseError
from handraise.agent_runtime.protocol import exchange, task_scope
from handraise.agent_runtime.protocol.decision import as_detail
from handraise.agent_runtime.protocol.session import Flow, Session, Wait
from handraise.agent_runtime.transports.base import Call
from handraise.model.commands import AgentComment
from handraise.model.view import RequestView
from handraise.util import exact_json

log = logging.getLogger("handraise")

_FAILED = "(The agent could not answer this.)"


class Question(str):
    """What a person wrote."""

    by: str
    request_id: str

    def _of(self, by: str, request_id: str) -> Self:
        self.by, self.request_id = by, request_id
        return self


# Returns the answer, or None to say nothing. It may be async.
OnQuestion = Callable[[Question], Any]


class Answerer:
    def __init__(self, session: Session, handler: OnQuestion) -> None:
        self._session, self._handler = session, handler
        self._heard = 0

    def answer_next(self, view: RequestView) -> Flow[bool]:
        """False if no question waits."""
        answered = {each.answers for each in view.comments}
        new = (each for each in view.comments[self._heard :] if not each.from_agent)
        asked = next((each for each in new if each.id not in answered), None)
        if asked is None or view.decision is not None:
            return False
        self._heard = asked.id
        try:
            answer = yield Wait(self._call, self._call_async, (Question(asked.text)._of(asked.by, view.id),))
        except Exception:
            # The request still stands, and the error's own text may hold anything.
            log.exception("on_question failed for request %s.", view.id)
            answer = _FAILED
        scope = task_scope.current.get()
        if text := as_detail("" if answer is None else str(answer), scope.secrets if scope else []).strip():
            call = Call("comment", view.id, exact_json.encode(AgentComment(text, asked.id)))
            try:
                yield from exchange.send(self._session, call, key=view.key)
            except HandraiseError as error:
                log.warning("An answer on request %s was not posted: %s", view.id, error)
        return True

    def _call(self, question: Question) -> Any:
        if inspect.iscoroutine(answer := self._handler(question)):
            import asyncio

            return asyncio.run(answer)
        return answer

    async def _call_async(self, question: Question) -> Any:
        import asyncio

        answer = await asyncio.to_thread(self._handler, question)
        return await answer if inspect.isawaitable(answer) else answer
