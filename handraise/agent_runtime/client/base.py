"""What the blocking and the async client have in common."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, overload

from handraise.agent_runtime.client.gate import gated
from handraise.agent_runtime.client.tickets import AsyncTicket, Ticket
from handraise.agent_runtime.protocol.cancel_on_exit import catch_endings
from handraise.agent_runtime.protocol.session import Session, locate

F = TypeVar("F", bound=Callable[..., Any])


class BaseClient:
    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        agent: str | None = None,
        patience: float = 60,
        redact: bool | None = None,
        redact_patterns: Sequence[str] = (),
        redact_keep: Sequence[str] = (),
        quiet: bool = False,
    ) -> None:
        """Connects on first use.

        Args:
            url: The service, or its Redis. Default: HANDRAISE_URL.
            token: The agent's token. Default: HANDRAISE_TOKEN.
            agent: The agent's name, for a Redis URL.
            patience: Seconds for which a call is tried again while the service does not answer.
            redact: Insist on, or skip, the redaction of screenshots. By default it runs if OCR is installed.
            redact_patterns: Regular expressions for more text to cover.
            redact_keep: Kinds of personal data to leave in sight.
            quiet: Print no line about a call that waits.
        """
        self._session = Session(
            *locate(url, token, agent),
            patience=patience,
            redact=redact,
            redact_patterns=redact_patterns,
            redact_keep=redact_keep,
            quiet=quiet,
        )
        catch_endings()  # here too, since a call that blocks in another thread cannot

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._session.address}>"

    @overload
    def gate(self, action: F, /) -> F: ...

    @overload
    def gate(self, action: str | None = None, title: Any = None, **fields: Any) -> Callable[[F], F]: ...

    def gate(self, action: Any = None, title: Any = None, **fields: Any) -> Any:
        """Make a sync or async function ask before it runs. Any field may be a function of its arguments."""
        if (
            callable(action)
            and getattr(action, "__name__", "") != "<lambda>"
            and title is None
            and not fields
        ):
            return gated(self._session, action, {}, Ticket, AsyncTicket)
        named = {name: value for name, value in (("action", action), ("title", title)) if value is not None}
        return lambda function: gated(self._session, function, named | fields, Ticket, AsyncTicket)
