"""Draws the neutral card for one case and one audience."""

from typing import NamedTuple

from handraise.bot.cards import preview, wording
from handraise.bot.cards.audience import Audience
from handraise.bot.cards.button_payload import ButtonPayload, Control
from handraise.bot.cards.discussion import discussion
from handraise.bot.cards.facts import earlier_values, facts_of, fit, formats_of, is_whole, size_of, styles_of
from handraise.bot.cards.forms import form_of, shown_by_controls
from handraise.bot.cards.times import moments_in
from handraise.bot.directory.setup import Setup
from handraise.connectors.card import Button, Card, Fact, Passage, Tone
from handraise.engine.actions import grant
from handraise.engine.actions.signing import needs_passkey
from handraise.engine.actions.verbs import VERBS, Verb
from handraise.engine.approvers.eligibility import eligible, rules_of
from handraise.engine.notes import notes_of
from handraise.engine.rule import Rule
from handraise.model.case import Case, Status
from handraise.model.kinds import kind_of
from handraise.model.request import options_of
from handraise.privacy.cases import masked
from handraise.privacy.invisible import one_line, visible
from handraise.privacy.masking import without_personal
from handraise.privacy.shown import Line, form_lines, option_lines
from handraise.util.durations import duration
from handraise.util.text import shorten

_TONES: dict[Status, Tone] = {"approved": "yes", "answered": "yes", "rejected": "no", "returned": "no"}
# What a glance on a phone can take in. Review has no such limits.
_CARD_LINES, _CARD_ARGUMENT_BYTES, _PASSAGE_BYTES = 20, 3000, 700
_REVIEW_LINES = 400
_OPTION_BUTTONS, _BUTTON_BYTES = 5, 45
_RECENT_STEPS = 3
_TITLE_BYTES = 150


class Drawn(NamedTuple):
    card: Card
    whole: bool  # what `shown_whole` says of it


def draw(real: Case, setup: Setup, audience: Audience, now: float) -> Drawn:
    """The card without its picture, mentions and link, which depend on the destination."""
    case = masked(real)
    formats = formats_of(setup, case)
    title = shorten(_for(audience, one_line(case.request.title)), _TITLE_BYTES)
    facts, whole, warning = _substance(case, setup, audience, title)
    facts = [*_preview(case, audience, audience.room - size_of(facts)), *facts]
    passages, context = _background(case, setup, audience, audience.room - size_of(facts))
    banner = _for(audience, wording.banner(case, setup, audience))
    # Someone who is only being told gets no buttons that would refuse them.
    asks = case.is_open and not case.grace and audience.interactive
    asks = asks and (audience.person is None or audience.person in eligible(case, setup.router, now))
    waiting: Tone = "danger" if case.request.risk == "critical" else "waiting"
    state = audience.say("Needs your answer") if case.is_open and not case.grace else shorten(banner, 150)
    offer = grant.offer(real, setup.router) if asks and whole else None
    if offer and audience.person:
        offer = grant.offer_to(real, audience.person, setup.router, now)
    signs = case.is_open and not case.grace and needs_passkey(real, setup.router)
    deadline = wording.deadline(case, setup, audience)
    footer = [
        *(_for(audience, each) for each in wording.grant_lines(case, offer, setup, audience)),
        *wording.footer(case, setup, audience, now, whole=whole),
    ]
    card = Card(
        request_id=case.id,
        locale=audience.locale,
        is_open=case.is_open,
        tone=waiting if case.is_open else tone_of(case),
        title=title,
        subtitle=_for(audience, wording.subtitle(case, audience)),
        summary=f"{state}: {title}",
        deadline=deadline,
        banner=banner,
        facts=facts,
        warning=warning,
        passages=passages,
        context=context,
        footer=footer,
        times=moments_in("\n".join([deadline, banner, *footer]), case, setup, audience.locale),
        buttons=(_answers(case, setup, audience, whole, signs) if asks else [])
        + ([_grant_button(case, offer, audience)] if offer else [])
        + _verbs(case, setup, audience, now, asks),
        form=form_of(real, formats, audience, whole=whole and not signs) if asks else None,
        url_label=audience.say("Take over")
        if case.is_open and kind_of(case.request).is_live
        else audience.say("Approve with a passkey")
        if signs
        else audience.say("Review and decide")
        if case.is_open and not audience.interactive
        else audience.say("Open"),
        risk=case.request.risk,
    )
    return Drawn(card, whole)


def tone_of(case: Case) -> Tone:
    """Of a closed case."""
    if wording.undo_failed(case):
        return "no"
    return "quiet" if wording.is_taken_back(case) else _TONES.get(case.status, "quiet")


def _for(audience: Audience, text: str) -> str:
    return text if audience.person else without_personal(text)


def arguments(case: Case, setup: Setup, audience: Audience) -> list[Fact]:
    """The lines that say what is decided, uncut. `case` must be masked."""
    request, private = case.request, audience.person is not None
    formats = formats_of(setup, case)
    changed_first = sorted(case.args, key=lambda name: case.args[name] == request.args.get(name))
    args = {name: case.args[name] for name in changed_first}
    facts = facts_of(args, formats, audience.locale, private=private, earlier=earlier_values(case))
    if case.is_open:
        return facts + [_fact(each, audience) for each in option_lines(request)]
    values = (case.decision and case.decision.values) or {}
    return facts + facts_of(values, formats, audience.locale, private=private)


def _fact(line: Line, audience: Audience) -> Fact:
    return Fact(_for(audience, line.label), _for(audience, line.value))


def _substance(case: Case, setup: Setup, audience: Audience, title: str) -> tuple[list[Fact], bool, str]:
    """The lines that fit, whether the card then shows the whole request, and if not, why."""
    say, formats = audience.say, formats_of(setup, case)
    wanted, drawn = arguments(case, setup, audience), [Line("", title)]
    # A script's whole question may be its title.
    long_title = Fact(say("Title"), _for(audience, one_line(case.request.title)))
    if case.is_open:
        wanted += [long_title] if long_title.value != title else []
        in_controls = shown_by_controls(case, formats, audience)
        for name, line in form_lines(case.request, styles_of(formats, audience.locale)).items():
            if name in in_controls:
                drawn.append(line)
            else:
                wanted.append(_fact(line, audience))
    if audience.review and case.is_open:
        facts = fit(wanted, audience.room * 9 // 10, _REVIEW_LINES)
    else:
        facts = fit(wanted, min(audience.room * 2 // 3, _CARD_ARGUMENT_BYTES), _CARD_LINES)
    drawn += [Line("", long_title.value)] if long_title in facts else []
    if is_whole(case, formats, audience.locale, [*drawn, *facts]):
        return facts, True, ""
    cut = facts != wanted
    if not case.is_open:
        return facts, False, say("Shortened. The request's page has the whole of it.") if cut else ""
    if audience.review:
        return facts, False, say("Too long to show here. Decide on the request's page, or with the CLI.")
    if cut:
        return facts, False, say("Shortened to fit. Review the whole of it before you approve.")
    return facts, False, say("Personal data is masked. Review the whole of it before you approve.")


def _preview(case: Case, audience: Audience, room: int) -> list[Fact]:
    """In the room that the arguments have left, since it is they that a yes covers."""
    if not (case.is_open and case.request.preview) or room < 600:
        return []
    values = preview.previewed(case.request, audience.locale)
    facts = facts_of(values, {}, audience.locale, private=audience.person is not None)
    return fit(facts, room // 2 if audience.review else min(room // 2, _CARD_ARGUMENT_BYTES // 2), 8)


def _background(case: Case, setup: Setup, audience: Audience, room: int) -> tuple[list[Passage], list[Fact]]:
    request, say, name = case.request, audience.say, setup.router.display_name
    notes = (
        [case.decision.feedback]
        if case.decision
        else [f"{name(each.by)}: {each.text}" for each in notes_of(case)]
        + [f"{name(each.by)}: {each.note}" for each in case.hand_overs if each.note]
    )
    texts = [
        (say("Note"), "\n".join(filter(None, notes))),
        (say("Why"), request.reasoning),
    ]
    if case.is_open:
        steps = request.steps if audience.review else request.steps[-_RECENT_STEPS:]
        suggested = request.suggested if isinstance(request.suggested, str) else ""
        texts += [
            (
                say("The agent suggests"),
                next((each.label for each in options_of(request) if each.id == suggested), suggested),
            ),
            (
                say("Standing instructions"),
                "\n".join(f"{name(each.by)}: {each.text}" for each in case.instructions),
            ),
            (say("Goal"), request.goal),
            (preview.DESCRIPTION.text(audience.locale), request.description),
            (say("Recent steps"), "\n".join(f"• {one_line(each)}" for each in steps)),
        ]
    texts = [(label, _for(audience, visible(text))) for label, text in texts if text.strip()]
    formats = formats_of(setup, case)
    context = facts_of(request.context, formats, audience.locale, private=audience.person is not None)
    if request.requester is not None:
        context.insert(0, Fact(say("On behalf of"), name(request.requester)))
    room = max(room - 600, 0)
    talk = discussion([case], setup, audience, min(room // 2, 3 * _PASSAGE_BYTES if audience.review else 900))
    room -= sum(len(each.text.encode()) for each in talk)
    context = fit(context, room // 3, 40 if audience.review else 6) if context and room >= 300 else []
    share = min((room - size_of(context)) // max(len(texts), 1), 2500 if audience.review else _PASSAGE_BYTES)
    return talk + [Passage(label, shorten(text, share)) for label, text in texts if share >= 24], context


def _answers(case: Case, setup: Setup, audience: Audience, whole: bool, signs: bool) -> list[Button]:
    def token(verb: Control, argument: str = "") -> str:
        return str(ButtonPayload(verb, case.id, case.revision, argument))

    say, kind, buttons = audience.say, kind_of(case.request), []
    options = options_of(case.request)
    whole = whole and not signs  # Then its yes is given on the page.
    if not whole:
        if not (audience.review or signs):
            buttons.append(Button(token("review"), say("Review"), "primary"))
    elif kind.permits:
        buttons.append(Button(token("approve"), say("Approve"), "primary"))
    elif kind.has_form:
        buttons.append(Button(token("respond"), say("Respond…"), "primary", opens_form=True))
    elif len(options) <= _OPTION_BUTTONS:
        for index, option in enumerate(options):
            label = shorten(f"{index + 1}. {_for(audience, one_line(option.label))}", _BUTTON_BYTES)
            verb: Control = "respond" if option.needs_text else "choose"
            buttons.append(Button(token(verb, str(index)), label, opens_form=option.needs_text))
    no = say("None of these") if kind.has_options else say("Reject")
    if any(rule.require_reason for rule in rules_of(case, setup.router)):
        buttons.append(Button(token("respond", "reject"), no, "danger", opens_form=True))
    else:
        buttons.append(Button(token("reject"), no, "danger"))
    if not (whole and kind.has_form):
        buttons.append(Button(token("respond"), say("Respond…"), opens_form=True))
    return buttons


def _grant_button(case: Case, rule: Rule, audience: Audience) -> Button:
    seconds = grant.usual_length(rule)
    token = ButtonPayload("grant", case.id, case.revision, f"{seconds}s_{grant.terms_of(rule)}")
    return Button(str(token), audience.say("Approve for {length}", length=duration(seconds)))


def _verbs(case: Case, setup: Setup, audience: Audience, now: float, asks: bool) -> list[Button]:
    def is_for_reader(verb: Verb) -> bool:
        if verb.owners is None:
            return asks or not case.is_open
        return audience.person in (None, *verb.owners(case))

    return [
        Button(
            str(ButtonPayload(verb.name, case.id, case.revision)),
            verb.button.text(audience.locale),
            "danger" if verb.is_drastic else "plain",
        )
        for verb in VERBS.values()
        if audience.interactive and is_for_reader(verb) and verb.on_card(case, setup.router, now)
    ]
