"""Holds what agents and people sent and were told against the platforms' cards and the exported record.

It imports nothing from the product, so a mistake there cannot hide itself here.
Each finding starts with the promise that it breaks.
"""

import csv
import hashlib
import json
import re
from collections import Counter, defaultdict

from tests.chaos.policy import (
    AMOUNT,
    CLERKS,
    DEPUTIES,
    GROUPS,
    MIX,
    RECEIVERS,
    STAGES,
    TEMP,
    TEMP_CLERK,
    TRAVELLERS,
)
from tests.oracle import Books, Company

_ENDINGS = {
    "approved": "Approved by",
    "rejected": "Rejected by",
    "expired": "Expired",
    "cancelled": "taken back by",
}
_TRACES = {
    "approve": ("approval", "edited", "grace_began"),  # a yes that stands may start a second grace
    "reject": ("decided",),
    "hand-over": ("handed_over",),
    "revoke": ("taken_back", "revoked"),
    "end-grant": ("grant_ended",),
}
_RELOAD_SECONDS = 30  # by then even a host that was paused has read the file


def read_record(lines):
    """The events, and where the chain breaks."""
    events, findings, previous = [], [], "0" * 64
    for line in lines:
        entry = json.loads(line)
        if "event" not in entry:
            continue
        text = line[line.index('"event":') + len('"event":') :].rstrip("\n")[:-1]
        expected = hashlib.sha256(f"{len(events) + 1} {previous} {text}".encode()).hexdigest()
        if entry["hash"] != expected and not findings:
            findings.append(f"off the record: the chain breaks at entry {len(events) + 1}")
        previous = entry["hash"]
        events.append({"detail": {}, "by": None, "seq": entry["seq"]} | entry["event"])
    return events, findings


def _digest(args):
    return hashlib.sha256(json.dumps(args, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _of(history, *types):
    return [event for event in history if event["type"] in types]


def check(orders, events, configs, cards, csv_lines):
    histories, asked = defaultdict(list), defaultdict(list)
    for event in events:
        histories[event.get("request")].append(event)
        if event["type"] == "asked" and event["agent"] != "handraise":  # which tells admins of a broken file
            asked[event["args_digest"]].append(event["request"])
    findings, stories, by_id = [], {}, {}
    for order in orders:
        ids = asked.pop(_digest(order.args()), [])
        stories[order.number] = story = Story(order, histories[ids[0]] if ids else [], configs)
        by_id |= dict.fromkeys(ids, story)
        findings += [story.about(each) for each in (*order.errors, *story.findings(ids))]
    for story in stories.values():
        if story.decided and story.decided.get("via") == "grant":
            origin = by_id.get(story.decided["detail"].get("grant"))
            findings += map(story.about, story.under_grant(origin))
    findings += [f"not shown: nobody asked for {ids}" for ids in asked.values()]
    refusals = sum(event["detail"].get("reason") == "rule_error" for event in histories[None])
    if refusals < sum(order.refused[None, "rule_error"] for order in orders):
        findings.append("off the record: a request that was refused")
    if any("typed-" in json.dumps(event) for event in events):
        findings.append("leaked: what was typed in a take-over is on the record")
    if _of(events, "redis_rewound"):
        findings.append("lost: the service found that Redis had gone back in time")
    return [*findings, *_check_cards(cards, stories), *_check_csv(csv_lines)]


class Story:
    """One order, and its events."""

    def __init__(self, order, history, configs):
        self.order, self.history, self._configs = order, history, configs
        self.decided = next(iter(_of(history, "decided")), None)
        self.status = self.decided and self.decided["detail"]["status"]
        self.is_revoked = bool(_of(history, "revoked"))
        self._amounts = [AMOUNT, *(event["detail"]["after"]["amount"] for event in _of(history, "edited"))]

    def about(self, finding):
        return f"{finding} (order {self.order.number}, {self.order.kind}, {self.order.id})"

    def under_grant(self, origin):
        """`origin` is the story of the request on which the grant was given."""
        given = origin and next(iter(_of(origin.history, "granted")), None)
        lengths = [each.grant for each in origin.order.sent if each.person == given["by"]] if given else []
        if not any(lengths):
            yield "beyond its grant: nobody gave one"
            return
        if self.order.scope != origin.order.scope or self.order.risk == "critical":
            yield f"beyond its grant: {self.order.scope}, {self.order.risk}, under {origin.order.scope}"
        if self.decided["at"] > given["at"] + max(lengths):
            yield "beyond its grant: its time was up"
        if any(end["seq"] < self.decided["seq"] for end in _of(origin.history, "grant_ended")):
            yield "beyond its grant: it had ended"
        if given["by"] not in self._configs.finance.get(self.decided["config_digest"], []):
            yield f"beyond its grant: {given['by']} could no longer decide"

    def findings(self, ids):
        order = self.order
        if len(ids) > 1:
            yield f"decided twice: it was asked as {ids}"
        elif order.rule == "error":
            if ids or order.id:
                yield "silence: a rule that could not be judged let it pass"
        elif order.was_cut_off and not self.decided:
            if order.ran:
                yield "silence: it ran with no decision"
        elif not self.decided or order.id not in (None, *ids):
            yield f"lost: the record has {[event['type'] for event in self.history]}"
        elif order.is_take_over:
            yield from self._one_decision()
            takers = {event["by"] for event in _of(self.history, "taken_over")}
            if self.status != "answered" or (self.decided["by"], "take-over") not in order.accepted:
                yield "silence: a take-over closed, though nobody handed back"
            elif self.decided["by"] not in takers:
                yield "off the record: a take-over"
        else:
            yield from self._one_decision()
            yield from self._by_the_oracle()
            yield from self._acted_as_decided()
            yield from self._all_on_record()
            yield from self._answers()

    def _one_decision(self):
        if len(_of(self.history, "decided")) > 1:
            yield "decided twice: on record"
        truths = [(status, self._amounts[-1]) for status in (self.status, *["cancelled"] * self.is_revoked)]
        if wrong := [told for told in self.order.told if told not in truths]:
            yield f"decided twice: someone was told {wrong[0]}, and the record says {truths[0]}"

    def _acted_as_decided(self):
        order, use = self.order, "redeemed" if self.order.has_receipt else "claimed"
        claims = sum(not event["detail"].get("repeat") for event in _of(self.history, use))
        if claims > 1 or len(order.ran) > 1:
            yield f"{use} twice: the action could run twice"
        if self.is_revoked and (claims or order.ran):
            yield "revoked and claimed: both won"
        elif order.ran and self.status != "approved":
            yield f"silence: it ran, though it is {self.status}"
        elif self.status == "approved" and not (self.is_revoked or order.ran or order.was_cut_off):
            yield "lost: it was approved, and never ran"
        if any(_digest(order.args(amount)) != self.decided["args_digest"] for amount in order.ran):
            yield f"not shown: it ran with {order.ran}, which was not approved"
        if order.ran and not (
            claims
            and (order.was_cut_off or order.is_gated or order.has_receipt or _of(self.history, "result"))
        ):
            yield "lost: its claim or its result"

    def _all_on_record(self):
        for (person, what), count in Counter(self.order.accepted).items():
            # One command's events share a time.
            times = {event["at"] for event in _of(self.history, *_TRACES[what]) if event["by"] == person}
            if len(times) < count:
                yield f"lost: {person}'s {what} was acknowledged"
        refusals = Counter((event["by"], event["detail"]["reason"]) for event in _of(self.history, "refused"))
        if missing := self.order.refused - refusals:
            yield f"off the record: the refusals {list(missing)}"

    def _answers(self):
        """Goes through the record, keeping the approvals that stand."""
        order, standing, handed = self.order, [], {}
        needs_people = order.rule != "allow" and self.decided.get("via") != "grant"
        for event in self.history:
            kind, person, detail = event["type"], event["by"], event["detail"]
            if kind == "handed_over":
                handed.setdefault(person, set()).add(detail["to"])
            elif kind == "edited":
                standing = []
            elif kind in ("taken_back", "approval_voided"):
                standing = [seat for seat in standing if seat[0] not in detail["people"]]
            elif kind == "approval":
                standing.append((person, holder := detail.get("on_behalf_of", person)))
                yield from self._answer(event, "approve", holder, handed)
            elif event is self.decided and self.status == "rejected" and order.rule != "deny":
                holder = detail.get("on_behalf_of", {}).get(person, person)
                yield from self._answer(event, "reject", holder, handed)
            elif event is self.decided and self.status == "approved" and needs_people:
                yield from self._seats([seat for seat in standing if seat[0] in detail["people"]])

    def _answer(self, event, verdict, holder, handed):
        order, person = self.order, event["by"]
        sent = [each for each in order.sent if (each.person, each.verdict) == (person, verdict)]
        amount = self._amounts[event["revision"] - 1]
        if not sent:
            yield f"silence: {person} never said {verdict}"
        elif not any(re.search(rf"\b{amount}\b(?!\.)", each.shown) for each in sent):
            yield f"not shown: {person} never saw {amount}"
        holders = self._role(event)
        stand_ins = [holder]
        if order.rule == "staged":
            holders = [each for people in STAGES.values() for each in people]
            stand_ins += handed.get(holder, set()) & {*RECEIVERS, DEPUTIES.get(holder)}
            stand_ins += [DEPUTIES[holder]] if holder in TRAVELLERS else []
        if holder not in holders or person not in stand_ins:
            yield f"ineligible: {person} answered for {holder}"
        elif sent and all(map(self._is_after_removal, sent)):
            yield f"ineligible: {person} answered long after she was removed"
        if order.requester in (person, holder):
            yield f"own request: {person} answered for {holder}"

    def _is_after_removal(self, sent):
        # An answer that is sent just before she returns may arrive after that.
        margin = _RELOAD_SECONDS
        was_out = {TEMP: self._configs.temp_was_out}
        was_out |= {TEMP_CLERK: self._configs.clerk_was_out} if self.order.rule == "clerk" else {}
        return any(start + margin < sent.at < end - margin for start, end in was_out.get(sent.person, []))

    def _role(self, event):
        """All who may have held the role that a rule without stages asks."""
        if self.order.rule == "clerk":
            return [*CLERKS, TEMP_CLERK]
        return self._configs.finance.get(event["config_digest"], [])

    def _by_the_oracle(self):
        order = self.order
        if self.status != "approved" or order.rule == "allow" or self.decided.get("via") == "grant":
            return
        books = Books(order.requester)
        for event in self.history[: self.history.index(self.decided)]:
            kind, person, detail = event["type"], event["by"], event["detail"]
            if kind == "approval":
                stage = next(iter(detail.get("stages", {}).values()), "")
                books.yeses.append((person, detail.get("on_behalf_of", person), stage))
            elif kind == "handed_over":
                books.handed[person] = detail["to"]
            elif kind == "stage_passed":
                books.passed[detail["stage"]] = set(detail["people"])
            elif kind in ("taken_back", "approval_voided"):
                books.take_back(detail["people"])
            elif kind == "edited":
                books = Books(order.requester, handed=books.handed)
        roles = STAGES if order.rule == "staged" else {"": self._role(self.decided)}
        stages = [(name, name, 2 if order.rule == "quorum" else 1) for name in roles]
        members = {name: set(people) for name, people in (roles | {"receivers": RECEIVERS}).items()}
        if not books.is_enough(Company(members, DEPUTIES, stages, "receivers"), stages[-1][0]):
            yield f"the oracle: these approvals are not enough: {books}"

    def _seats(self, seats):
        """The (approver, holder) of each approval that closed it, in order."""
        involved = [person for seat in seats for person in set(seat)]
        named = self.decided["detail"]["people"]
        if not seats:
            yield "silence: it was approved with nobody's yes"
        elif len(involved) > len(set(involved)) or len(named) > len(set(named)):
            yield f"counted twice: {seats}"
        elif self.order.rule == "quorum" and len(seats) < 2:
            yield f"counted twice: {seats} filled a quorum of two"
        elif self.order.rule == "staged" and not (
            len(seats) == len(STAGES)
            and all(holder in people for (_, holder), people in zip(seats, STAGES.values(), strict=True))
        ):
            yield f"stage skipped: {seats}"


def strays(platform, cards):
    """Teams and Telegram cannot tell a retry from a new post. These were posted again later."""
    if platform not in ("teams", "telegram"):
        return []
    # A plan goes by its link, since its card lists no order once it has closed.
    texts = (f"{[each for each in card.links if '/plans/' in each]} {card.text}" for card in cards)
    found = (re.search(r"plan_\w+|Order \d+\.|\d+ requests|$", each)[0] for each in texts)
    names = [(card.to, name) for card, name in zip(cards, found, strict=True)]
    last = {name: number for number, name in enumerate(names)}
    return [card for number, card in enumerate(cards) if not card.edits and last[names[number]] > number]


def _kept(cards):
    """Each card that is kept up to date, with its place."""
    for platform, posted in cards.items():
        left = set(map(id, strays(platform, posted)))
        for card in (each for each in posted if id(each) not in left):
            yield card, f"{platform}:{card.channel if platform == 'slack' else card.to}"


def _check_cards(cards, stories):
    copies = Counter()
    for card, place in _kept(cards):
        text = card.text
        if any("markup" in each or each in ("ou_otto", "!channel") for each in card.live):
            yield f"markup: a card has {card.live}"
        if set(card.buttons) - {"Take back"} or "Still waiting" in text:
            yield f"card: still open: {text[:80]!r}"
        elif not re.search(r"\d+ requests", text) and (number := re.search(r"Order (\d+)\.", text)):
            story = stories[int(number[1])]
            if place not in GROUPS:
                continue  # a notice to one person
            copies[story] += 1
            status = "cancelled" if story.is_revoked else story.status
            if status and (_ENDINGS[status] not in text or card.buttons):
                yield f"card: does not say {status}: {text[:80]!r} {card.buttons}"
    for story in stories.values():
        deliveries = [event["detail"] for event in _of(story.history, "delivered")]
        is_folded = any("batch" in each and each["destination"] in GROUPS for each in deliveries)
        if story.history and copies[story] != (MIX[story.order.kind].has_card and not is_folded):
            yield f"card: order {story.order.number} has {copies[story]} of its own"


def _check_csv(lines):
    formulas = [cell for row in csv.reader(lines) for cell in row if cell.startswith(tuple("=+-@"))]
    if formulas:
        yield f"markup: the CSV has the formula {formulas[0]!r}"
