"""One take-over, from the question to the picture afterwards."""

import base64
import logging
import secrets
import time
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus

from handraise.agent_runtime.errors import HandraiseError, Refused, Revoked
from handraise.agent_runtime.guarding.acting import Outcome
from handraise.agent_runtime.guarding.asking import Asker, Question
from handraise.agent_runtime.guarding.errors import GuiError
from handraise.agent_runtime.guarding.live.link import Link
from handraise.agent_runtime.guarding.live.screen import Live, ends_word
from handraise.agent_runtime.guarding.runner import until
from handraise.agent_runtime.protocol import exchange
from handraise.agent_runtime.protocol.decision import Decision
from handraise.agent_runtime.transports.base import Call
from handraise.model import screen
from handraise.model.request import Box, whole_box
from handraise.util import exact_json, limits

_BUSY_SECONDS = 1.5  # after an input, for which the screen is watched closely
_CHECK_SECONDS = 0.4
_FINISH_SECONDS = 5  # for the service to close the request in the person's name
_SHORTEST_SECRET = 4  # characters; fewer would be found all over a page

log = logging.getLogger("handraise")


class TakeOver:
    def __init__(self, asker: Asker, goal: object) -> None:
        self._asker, self._gui, self._runner, self._goal = asker, asker.gui, asker.runner, goal
        self._signal = self._runner.signal()
        self._link = Link(self._signal.set)
        self._typed, self._mask = "", list[Box]()
        self._reached_at: float | None = None
        self._has_withdrawn = False
        self._reported = 0

    def run(self, question: Question) -> Outcome:
        with self._asker.lending():
            if self._goal is not None and self._gui.holds(self._goal):
                return Outcome("done", "What was waited for is already there, so nobody was asked.")
            shown = self._gui.look()
            live = self._gui.live(self._link)
            try:
                decision = self._asker.ask(
                    question,
                    shown,
                    lambda ticket: self._lend(ticket, live),
                    kind="take_over",
                    trigger="exception",
                )
            finally:
                self._link.close()
                self._end_word(live)
                self._mask = live.close()
            outcome = self._conclude(decision)
            if self._link.was_watched:
                self._record(decision, live, question.fields.get("mask") or ())
            self._asker.report(bool(outcome), outcome.detail)
            return outcome

    def _lend(self, ticket: Any, live: Live) -> Decision:
        session, link, secret = self._asker.session, self._link, secrets.token_urlsafe(32)
        with suppress(Refused):  # It has closed already.
            self._send(ticket.id, screen.ScreenReport(key=screen.key_of(secret)))
            if not session.is_scripted:
                is_http = session.address.startswith("http")
                service = session.address if is_http else ticket.url.rpartition("/requests/")[0]
                link.open(f"ws{service[4:].rstrip('/')}/v1/requests/{ticket.id}/screen", secret)
        answer = self._runner.follow(ticket)
        answer.add_done_callback(lambda _: self._signal.set())
        link.is_over = answer.done
        input_at = check_at = 0.0
        try:
            while not answer.done():
                for each in link.take():
                    input_at = time.monotonic()
                    if not answer.done():
                        self._pass_on(each, live)
                pause = live.refresh(is_busy=time.monotonic() < input_at + _BUSY_SECONDS)
                if link.was_watched and len(hosts := _hosts(live)) > self._reported:
                    self._reported = len(hosts)
                    session.background.post(_call(ticket.id, screen.ScreenReport(hosts=hosts)))
                if self._goal is not None and (started := time.monotonic()) > check_at:
                    self._check(ticket)
                    # Reading a desktop can take seconds, in which no input is passed on.
                    check_at = time.monotonic() + max(_CHECK_SECONDS, 5 * (time.monotonic() - started))
                self._signal.wait(pause)
            decision: Decision = answer.result()
            return decision
        finally:
            answer.cancel()

    def _pass_on(self, given: screen.FromPerson, live: Live) -> None:
        match given:
            case screen.Watch() | screen.Seen():
                return
            case screen.Left():
                return live.release()
            case screen.Flush():
                return self._link.say(given)
            case screen.Text(text):
                self._typed += text
            case screen.Key("Backspace", []):
                self._typed = self._typed[:-1]
            case screen.Respond(prompt, value) if prompt in self._link.typed_prompts:
                self._end_word(live)
                self._typed = value or ""
                self._end_word(live)
            case _ if ends_word(given):
                self._end_word(live)
        live.perform(given)

    def _end_word(self, live: Live) -> None:
        """The guard covers it in every later picture and card, also as a form puts it into an address."""
        typed, self._typed = self._typed, ""
        for line in map(str.strip, typed.splitlines()):
            if len(line) >= _SHORTEST_SECRET:
                self._asker.secrets += map(live.secret, dict.fromkeys([line, quote(line), quote_plus(line)]))

    def _check(self, ticket: Any) -> None:
        if self._reached_at is None:
            if not self._gui.holds(self._goal):
                return
            self._reached_at = time.monotonic()
            self._link.say(screen.Reached())
        is_late = time.monotonic() > self._reached_at + _FINISH_SECONDS * self._link.was_watched
        if is_late and not self._has_withdrawn:
            with suppress(Refused):  # It has closed meanwhile.
                self._runner.finish(ticket.cancel(self._asker.say("What the agent waited for is there.")))
                self._has_withdrawn = True

    def _conclude(self, decision: Decision) -> Outcome:
        reached = "What was waited for is there."
        if not decision:
            is_done = self._has_withdrawn and not decision.task_stopped
            return (
                Outcome("done", reached, decision)
                if is_done
                else Outcome("declined", decision.summary, decision)
            )
        who = ", ".join(decision.by)
        try:
            with self._runner.enter(decision.claim()) as claim:
                claim.detail = (
                    f"{who} took over the screen. {'It was handed back.' if self._goal is None else reached}"
                )
                if not (self._goal is None or self._reached_at or self._comes_to_hold()):
                    raise GuiError(f"{who} handed the screen back, but what was waited for is not there.")
        except Revoked as revoked:
            return Outcome("declined", revoked.detail)
        except GuiError as error:
            return Outcome("failed", str(error), decision)
        return Outcome("done", claim.detail, decision)

    def _comes_to_hold(self) -> bool:
        return until(lambda: self._gui.holds(self._goal), self._gui.patience, self._runner.sleep)

    def _record(self, decision: Decision, live: Live, mask: Any) -> None:
        try:
            shot = self._asker.screenshot(None, [*map(whole_box, mask), *self._mask])
            if self._asker.record:
                self._asker.record.step(self._asker.say("After the take-over"), shot)
            picture = base64.b64encode(shot.png).decode()
            self._send(decision.request_id, screen.ScreenReport(hosts=_hosts(live), screenshot=picture))
        except HandraiseError as error:  # The person's work is done, whatever becomes of this.
            log.warning("The screen after take-over %s was not recorded: %s", decision.request_id, error)

    def _send(self, request_id: str, report: screen.ScreenReport) -> None:
        self._runner.run(exchange.send(self._asker.session, _call(request_id, report)))


def _call(request_id: str, report: screen.ScreenReport) -> Call:
    return Call("screen", request_id, exact_json.encode(report))


def _hosts(live: Live) -> list[str]:
    names = dict.fromkeys(
        each[-limits.NAME_LENGTH :] for each in live.visited if each.strip() and each.isprintable()
    )
    return list(names)[: limits.TAKE_OVER_HOSTS]
