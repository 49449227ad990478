"""The bot as one connector sees it: presses and typed words in, private replies out."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from handraise.bot.cards import wording
from handraise.bot.cards.audience import Audience, parcel_id
from handraise.bot.cards.boxes import answer_of, boxes_of
from handraise.bot.cards.button_payload import WHOLE, ButtonPayload, read_token
from handraise.bot.cards.copies import copy_for, with_picture
from handraise.bot.cards.drawing import draw
from handraise.bot.cards.facts import formats_of
from handraise.bot.cards.forms import form_of
from handraise.bot.chat import away, batch_presses, verb_fields, waiting_list
from handraise.bot.chat.strays import stand_in_for
from handraise.bot.chat.typed import Typed, page_asked_for, read_typed, typed_answer
from handraise.bot.commands import account_links
from handraise.bot.commands.handler import Commands
from handraise.bot.directory.contacts import person_of
from handraise.connectors.base import Connector, Links, Message, Press, Reply
from handraise.connectors.card import Card
from handraise.engine.actions.checks import counted_phrase
from handraise.engine.actions.verbs import VERBS, Verb
from handraise.engine.approvers.eligibility import eligible, may_see
from handraise.engine.change import event_about
from handraise.engine.lifecycle import verbs_open_to
from handraise.model.case import Case, Destination
from handraise.model.commands import Act, Actor, Answer, Decide, Review
from handraise.model.kinds import kind_of
from handraise.model.request import options_of
from handraise.privacy.cases import masked
from handraise.privacy.invisible import one_line
from handraise.privacy.masking import without_personal
from handraise.store.coordination.lease import Lease
from handraise.store.delivery.outbox import read_deliveries, request_in_thread
from handraise.store.redis.connection import StoreError
from handraise.store.requests.lookup import find_case
from handraise.store.requests.sidecars import read_code
from handraise.util.i18n import Phrase
from handraise.util.problem import Problem, invalid, not_found

log = logging.getLogger("handraise.front")


class ChatFront:
    """Implements `connectors.base.Front`."""

    def __init__(self, commands: Commands, connector_name: str) -> None:
        self._commands = commands
        self._name = connector_name

    @property
    def _connector(self) -> Connector:
        return self._commands.setup.connectors[self._name]

    def press(self, press: Press) -> Reply:
        reply = self._safely(press.account, lambda person: self._press(press, person))
        with suppress(StoreError):
            return replace(reply, stray=stand_in_for(self._commands, self._name, press))
        return reply

    def message(self, message: Message) -> Reply:
        return self._safely(message.account, lambda person: self._message(message, person))

    def waiting(self, account: str) -> tuple[str, list[Card]]:
        try:
            return self._waiting(
                account, person_of(self._commands.store, self._commands.setup, self._name, account)
            )
        except StoreError:
            return self._audience(None).say("Handraise cannot reach its store. Try again in a moment."), []

    def link(self, account: str, code: str) -> Reply:
        def link(_: str | None) -> Reply:
            person = account_links.link(self._commands, self._name, account, code)
            who = self._commands.setup.router.display_name(person)
            text = self._audience(person).say(
                "This account now answers for {who}. Cards will come here.", who=who
            )
            return Reply(ok=True, text=text)

        return self._safely(account, link)

    def alone(self, poll: Callable[[], None]) -> None:
        lease = Lease(self._commands.store, f"listener:{self._name}")
        while True:
            with suppress(StoreError), lease.kept():
                while lease.held:
                    poll()
            time.sleep(0.5)

    def _actor(self, person: str) -> Actor:
        return Actor(person, self._name, signed_in=True)

    def _audience(self, person: str | None, *, review: bool = False) -> Audience:
        traits = self._connector.traits
        locale = self._commands.setup.locale(self._name, person)
        return Audience(
            locale=locale, room=traits.review_room if review else traits.room, person=person, review=review
        )

    def _safely(self, account: str, handle: Callable[[str | None], Reply]) -> Reply:
        person = None
        try:
            person = person_of(self._commands.store, self._commands.setup, self._name, account)
            return handle(person)
        except Problem as problem:
            text = problem.detail.text(self._audience(person).locale)
            return Reply(ok=False, text=text, replayed=problem.code == "replayed")
        except StoreError:
            return Reply(
                ok=False,
                text=self._audience(person).say("Handraise cannot reach its store. Try again in a moment."),
            )
        except Exception:
            log.exception("A callback from %s failed", self._name)
            return Reply(
                ok=False,
                text=self._audience(person).say(
                    "Something went wrong. Try again, or use the request's page."
                ),
            )

    def _stranger(self, account: str, case: Case | None) -> Problem:
        commands, setup, now = self._commands, self._commands.setup, self._commands.clock()
        who = "—"
        if case is None:
            commands.record("refused", via=self._name, account=account, reason="unknown_account")
        else:
            event = event_about(
                case, "refused", now, via=self._name, account=account, reason="unknown_account"
            )
            commands.record_event(event)
            who = wording.names(eligible(case, setup.router, now), setup, self._audience(None))
        if isinstance(self._connector, Links):
            # They may well be one of those people, who has yet to link this account.
            return Problem(403, "not_eligible", self._link_first(account))
        detail = Phrase(
            "You cannot decide this. These people can: {who}."
            " If you should be one, give an admin your id: {account}",
            who=who,
            account=account,
        )
        return Problem(403, "not_eligible", detail)

    def _link_first(self, account: str) -> Phrase:
        return Phrase(
            "Handraise does not know you yet. Link this account at {url}, or give an admin your id:"
            " {account}",
            url=self._commands.setup.public_url + "/accounts",
            account=account,
        )

    def _press(self, press: Press, person: str | None) -> Reply:
        token = read_token(press.token)
        if token is None:
            raise not_found()
        if token.verb == waiting_list.TURN and person is not None:
            waiting_list.turn_to(self._commands.store, self._name, person, token.revision)
            return Reply(ok=True)
        if token.verb in batch_presses.VERBS:
            if person is None:
                raise self._stranger(press.account, None)
            return batch_presses.press(
                self._commands, self._name, press, token, person, self._audience(person)
            )
        case = find_case(self._commands.store, token.target)
        if case is None:
            raise not_found()
        if person is None:
            raise self._stranger(press.account, case)
        event_id = f"{self._name}:{press.event_id}"
        if token.verb == "respond" and not self._connector.traits.dialogs and self._may_decide(case, person):
            return Reply(ok=True, card=self._pressed_card(case, press))
        if token.verb == "submit" and press.inputs.get("verdict") == "comment":
            token = token._replace(verb="comment", argument=verb_fields.FILLED)
            press = replace(press, inputs={"text": press.inputs.get("feedback", "")})
        if token.verb in ("review", "respond"):
            return self._review(case, person, event_id, token)
        if (verb := VERBS.get(token.verb)) and verb.needs_form and token.argument != verb_fields.FILLED:
            return self._ask_for_fields(case, verb, person)
        try:
            case = self._act(case, token, press, person, event_id)
        except Problem as problem:
            if problem.errors and verb is not None:
                locale = self._audience(person).locale
                boxes = {"text": "feedback"}  # a comment is typed into the Note box
                errors = {boxes.get(name, name): each.text(locale) for name, each in problem.errors.items()}
                return Reply(ok=False, text=problem.detail.text(locale), errors=errors)
            if not problem.errors:
                raise
            return self._field_errors(case, person, problem)
        text = self._confirmation(case, token.verb, person)
        return Reply(ok=True, text=text, card=self._pressed_card(case, press))

    def _ask_for_fields(self, case: Case, verb: Verb, person: str) -> Reply:
        setup, now, audience = self._commands.setup, self._commands.clock(), self._audience(person)
        if verb not in verbs_open_to(self._actor(person), case, setup.router, now):
            self._commands.apply(
                case.id, Act(self._actor(person), verb.name)
            )  # refused, on record and with why
        if not self._connector.traits.dialogs:
            return Reply(
                ok=True, text=verb_fields.how_to_type(verb, case, person, setup.router, audience, now)
            )
        form = verb_fields.form_for(verb, case, person, setup.router, audience, now)
        return Reply(ok=True, dialog=replace(draw(case, setup, audience, now).card, buttons=[], form=form))

    def _may_decide(self, case: Case, person: str) -> bool:
        return case.is_open and person in eligible(case, self._commands.setup.router, self._commands.clock())

    def _field_errors(self, case: Case, person: str, problem: Problem) -> Reply:
        audience, names = self._audience(person), {box.field.name: box.name for box in boxes_of(case)}
        errors = {names.get(name, name): each.text(audience.locale) for name, each in problem.errors.items()}
        formats = formats_of(self._commands.setup, case)
        labels = {each.name: each.label for each in form_of(case, formats, audience, whole=True).inputs}
        labels["grant"] = audience.say("Grant")
        text = "\n".join(f"{labels.get(name, name)}: {error}" for name, error in errors.items())
        return Reply(ok=False, text=text, errors=errors)

    def _act(self, case: Case, token: ButtonPayload, press: Press, person: str, event_id: str) -> Case:
        options = options_of(case.request)
        if token.verb in VERBS:
            values = verb_fields.filled_values(VERBS[token.verb], press.inputs)
            return self._commands.apply(
                case.id, Act(self._actor(person), token.verb, values), event_id=event_id
            )
        terms = None
        match token.verb:
            case "grant":
                length, _, terms = token.argument.partition("_")
                answer = Answer("approve", token.revision, grant=length)
            case "approve" | "reject":
                answer = Answer(token.verb, token.revision)
            case "choose" if token.argument.isdecimal() and int(token.argument) < len(options):
                answer = Answer("answer", token.revision, choice=options[int(token.argument)].id)
            case "submit":
                answer = self._form_answer(case, token, press, person)
            case _:
                raise not_found()
        # Only a card that shows the whole request has a button that says yes.
        whole = token.verb != "submit" or token.argument == WHOLE
        return self._commands.apply(
            case.id, Decide(self._actor(person), answer, whole, terms), event_id=event_id
        )

    def _form_answer(self, case: Case, token: ButtonPayload, press: Press, person: str) -> Answer:
        allowed = self._may_decide(case, person)
        # Someone who cannot decide is told that, on record, and not that their form is incomplete.
        return answer_of(case, token.revision, press.inputs) if allowed else Answer("return", -1)

    def _pressed_card(self, case: Case, press: Press) -> Card | None:
        destination = self._pressed_copy(case, press)
        if destination is None:
            return None
        delivery = read_deliveries(self._commands.store, case.id).get(destination.key)
        return copy_for(
            self._commands.store,
            self._commands.setup,
            self._commands.clock(),
            case,
            self._connector,
            destination,
            delivery.room if delivery else None,
        ).card

    def _pressed_copy(self, case: Case, press: Press) -> Destination | None:
        here = [each for each in case.destinations if each.connector == self._name]
        if press.parcel_id is not None:
            return next((each for each in here if parcel_id(case.id, each.key) == press.parcel_id), None)
        return next((each for each in here if each.address and each.address == press.address), None)

    def _review(self, case: Case, person: str, event_id: str, token: ButtonPayload | None = None) -> Reply:
        dialog = token is not None and self._connector.traits.dialogs
        audience, setup = self._audience(person, review=True), self._commands.setup
        card, whole = draw(case, setup, audience, self._commands.clock())
        review = Review(self._actor(person), copy=not dialog, whole_revision=case.revision if whole else None)
        self._commands.apply(case.id, review, event_id=event_id)
        if token is None or not dialog:
            return Reply(
                ok=True, text=audience.say("The whole request is on its way to you in a private message.")
            )
        card = with_picture(self._commands.store, self._commands.setup, case, card, audience)
        form = card.form
        if form is not None and token.verb == "respond":
            first = "" if kind_of(case.request).permits else "yes"
            values = {"verdict": "reject" if token.argument == "reject" else first}
            values["choice"] = token.argument if token.argument.isdecimal() else ""
            inputs = [replace(each, value=values.get(each.name, each.value)) for each in form.inputs]
            form = replace(form, title=audience.say("Respond"), inputs=inputs)
        form = form and replace(form, leads=True)
        return Reply(ok=True, dialog=replace(card, buttons=[], form=form, url=setup.request_url(case.id)))

    def _confirmation(self, case: Case, verb: str, person: str) -> str:
        audience = self._audience(person)
        if verb in VERBS:
            return VERBS[verb].news(case).text(audience.locale)
        if case.is_open and not case.grace:
            return counted_phrase(case, person).text(audience.locale)
        case, setup = masked(case), self._commands.setup
        lines = [wording.banner(case, setup, audience), *wording.grant_lines(case, None, setup, audience)[:1]]
        text: str = without_personal("\n".join(lines))
        return text

    def _message(self, message: Message, person: str | None) -> Reply:
        typed = read_typed(message.text)
        if typed is None and message.answers_only:
            return Reply(ok=True, unread=True)
        if typed is None and (case := self._discussed_in(message.thread)) is not None:
            return self._comment(case, message, person)
        if message.overheard and self._discussed_in(message.thread) is None:
            return Reply(ok=True)
        if person is not None and away.is_about_absence(message.text):
            told = away.answer(self._commands, self._name, person, message.text)
            return Reply(ok=True, text=told.text(self._audience(person).locale))
        if typed is None:
            text = self._list(message.account, person, page_asked_for(message.text))
            if message.address is not None:
                text += "\n" + self._audience(person).say("This group's id is {id}", id=message.address)
            return Reply(ok=True, text=text)
        request_id, revision = read_code(self._commands.store, typed.code) or ("", 0)
        case = find_case(self._commands.store, request_id) if request_id else None
        if person is None:
            raise self._stranger(message.account, case)
        if case is None:
            self._commands.record(
                "refused", by=person, via=self._name, reason="unknown_code", code=typed.code
            )
            raise invalid(
                Phrase("No request has the code {code}. Check it against the card.", code=typed.code)
            )
        return self._typed(case, revision, typed, person, f"{self._name}:{message.event_id}")

    def _discussed_in(self, thread: str | None) -> Case | None:
        """A revised proposal is posted in the thread of the first."""
        request_id, case = thread and request_in_thread(self._commands.store, self._name, thread), None
        while request_id and (case := find_case(self._commands.store, request_id)):
            request_id = case.replaced_by
        return case

    def _comment(self, case: Case, message: Message, person: str | None) -> Reply:
        router, now = self._commands.setup.router, self._commands.clock()
        # People who only talk among themselves under a card are not told off for it.
        is_welcome = person and case.is_open and message.text and may_see(case, person, router, now)
        if message.overheard and not is_welcome:
            return Reply(ok=True)
        if person is None:
            raise self._stranger(message.account, case)
        command = Act(self._actor(person), "comment", {"text": message.text})
        case = self._commands.apply(case.id, command, event_id=f"{self._name}:{message.event_id}")
        return Reply(ok=True, text=self._confirmation(case, "comment", person))

    def _offer_both_meanings(self, case: Case, typed: Typed, person: str) -> Reply:
        """From here, "approve K7Q2 thanks" and "approve K7Q2 but make it 15000" look alike."""
        now = self._commands.clock()
        self._commands.record_event(event_about(case, "refused", now, person, self._name, reason="ambiguous"))
        say, typing = self._audience(person).say, {"code": typed.code, "words": one_line(typed.rest)}
        lines = [
            say("Nothing is decided yet: your words could be a remark or a condition. Type one of these."),
            say("To approve it as it is: approve {code} note: {words}", **typing),
            say("To have the agent change it first: return {code} {words}", **typing),
        ]
        return Reply(ok=False, text="\n".join(lines))

    def _typed(self, case: Case, revision: int, typed: Typed, person: str, event_id: str) -> Reply:
        if typed.verb == "review":
            return self._review(case, person, event_id)
        if typed.verb in VERBS:
            values = verb_fields.typed_values(VERBS[typed.verb], typed.rest)
            case = self._commands.apply(
                case.id, Act(self._actor(person), typed.verb, values), event_id=event_id
            )
            return Reply(ok=True, text=self._confirmation(case, typed.verb, person))
        answer = typed_answer(case, revision, typed)
        if typed.verb == "approve" and answer.verdict == "return":
            if revision == case.revision and self._may_decide(case, person):
                return self._offer_both_meanings(case, typed, person)
            answer = Answer("return", -1)  # The command handler refuses this, and says why.
        deliveries = read_deliveries(self._commands.store, case.id)
        whole = any(
            deliveries[each.key].whole_revision == revision and deliveries[each.key].error is None
            for each in case.destinations
            if each.connector == self._name and each.person in (None, person) and each.key in deliveries
        )
        audience = self._audience(person)
        try:
            case = self._commands.apply(
                case.id, Decide(self._actor(person), answer, saw_whole=whole), event_id=event_id
            )
        except Problem as problem:
            if problem.errors:
                return self._field_errors(case, person, problem)
            if problem.code != "not_shown":
                raise
            text = audience.say(
                "You have not seen the whole of this. Type review {code} first.", code=typed.code
            )
            return Reply(ok=False, text=text)
        return Reply(ok=True, text=self._confirmation(case, typed.verb, person))

    def _waiting(self, account: str, person: str | None) -> tuple[str, list[Card]]:
        if person is None:
            return self._heading(account, None, 0), []
        store, setup, now = self._commands.store, self._commands.setup, self._commands.clock()
        page = waiting_list.page_turned_to(store, self._name, person)
        waiting = waiting_list.waiting_page(store, setup, person, now, page)
        cards = waiting_list.as_cards(waiting, setup, self._audience(person), now)
        return self._heading(account, person, waiting.total), cards

    def _list(self, account: str, person: str | None, page: int) -> str:
        if person is None:
            return self._heading(account, None, 0)
        setup = self._commands.setup
        waiting = waiting_list.waiting_page(self._commands.store, setup, person, self._commands.clock(), page)
        lines = waiting_list.as_lines(waiting, setup, self._audience(person))
        return "\n".join([self._heading(account, person, waiting.total), *lines])

    def _heading(self, account: str, person: str | None, count: int) -> str:
        say = self._audience(person).say
        if person is None and isinstance(self._connector, Links):
            return self._link_first(account).text(self._audience(None).locale)
        if person is None:
            return say("Handraise does not know you yet. Give an admin your id: {account}", account=account)
        return say(
            "Waiting for you: {count}. You are {person}, and your id is {account}",
            count=count,
            person=person,
            account=account,
        )
