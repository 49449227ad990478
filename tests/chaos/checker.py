"""Reads what agents and people were told, the platforms' cards and the exported record.

It imports nothing from the product, so a mistake there cannot hide itself here.
"""

import hashlib
import json
import re
from collections import Counter, defaultdict

from tests.chaos.office import ELIGIBLE, STAGED, STAGES

_ENDINGS = {"approved": "Approved by", "rejected": "Rejected by", "expired": "Expired"}


def read_record(path):
    """The events, and where the chain breaks."""
    events, faults, previous = [], [], "0" * 64
    for line in path.read_bytes().splitlines():
        entry = json.loads(line)
        if "event" not in entry:
            continue
        text = line[line.index(b'"event":') + len(b'"event":') : -1]
        expected = hashlib.sha256(b"%d %s %s" % (len(events) + 1, previous.encode(), text)).hexdigest()
        if entry["hash"] != expected and not faults:
            faults.append(f"chain: broken at entry {len(events) + 1}")
        previous = entry["hash"]
        events.append(entry["event"])
    return events, faults


def check(notes, cards, record_path):
    """Each broken promise, as "kind: detail"."""
    events, faults = read_record(record_path)
    faults += [f"agent: {error}" for error in notes.errors]
    by_request = defaultdict(list)
    for event in events:
        by_request[event.get("request")].append(event)
    told_people = defaultdict(list)
    for request_id, *told in notes.told_people:
        told_people[request_id].append(tuple(told))
    endings = {}
    for request_id, needs in notes.accepted.items():
        history = by_request[request_id]
        counts = Counter(event["type"] for event in history)
        if counts["asked"] != 1 or counts["decided"] == 0:
            faults.append(f"lost: {request_id} has {dict(counts)} on record")
            continue
        if counts["decided"] > 1 or len(told_people[request_id]) > 1:
            faults.append(f"decided twice: {request_id}")
        decided = next(event for event in history if event["type"] == "decided")
        status = decided["detail"]["status"]
        edits = [event["detail"]["after"]["amount"] for event in history if event["type"] == "edited"]
        truth = status, [100, *edits][-1]
        endings[history[0]["detail"]["title"]] = request_id, status
        if any(told != truth for told in (notes.told_agent.get(request_id), *told_people[request_id])):
            faults.append(f"misinformed: {request_id} is {truth} on record")
        if counts["claimed"] > 1 or notes.refunds[request_id] > 1:
            faults.append(f"claimed twice: {request_id}")
        elif notes.refunds[request_id] != (status == "approved"):
            faults.append(f"misacted: {request_id} is {status} and ran {notes.refunds[request_id]} times")
        approvers = {
            e["by"] for e in history if e["type"] == "approval" and e["revision"] == decided["revision"]
        }
        if status == "approved" and needs == STAGED:
            faults += check_stages(request_id, history, decided["revision"])
        elif status == "approved" and len(approvers & ELIGIBLE) < needs:
            faults.append(f"ineligible: {request_id} needed {needs} and had {approvers}")
    asked = Counter(event["detail"]["title"] for event in events if event["type"] == "asked")
    faults += [f"asked twice: {title}" for title, count in asked.items() if count > 1]
    return faults + _check_cards(cards, endings, by_request)


def check_stages(request_id, history, revision):
    """For an approved request that was made for omar."""
    faults, handed, seats = [], {}, []
    for event in history:
        if event["type"] == "handed_over":
            handed[event["by"]] = event["detail"]["to"]
        elif event["type"] == "approval" and event["revision"] == revision:
            seats.append((event["by"], holder := event.get("detail", {}).get("on_behalf_of", event["by"])))
            if holder != event["by"] and handed.get(holder) != event["by"]:
                faults.append(f"ineligible: {request_id} was not handed to {event['by']}")
    if len(seats) != len(STAGES) or any(
        holder not in people for (_, holder), people in zip(seats, STAGES.values(), strict=True)
    ):
        faults.append(f"stage skipped: {request_id} had {seats}")
    involved = [person for seat in seats for person in set(seat)]
    if len(involved) > len(set(involved)):
        faults.append(f"counted twice: {request_id} had {seats}")
    if "omar" in involved:
        faults.append(f"own request: {request_id} had {seats}")
    return faults


def _check_cards(cards, endings, by_request):
    faults, copies = [], Counter()
    for card in cards:
        text = card.text
        titles = set(re.findall(r"Order \d+\.", text))
        if card.buttons or "Still waiting" in text:
            faults.append(f"card: still open: {text[:80]!r}")
        elif not re.search(r"\d+ requests", text) and (title := next(iter(titles), None)) in endings:
            copies[title] += 1
            if _ENDINGS[endings[title][1]] not in text:
                faults.append(f"card: does not say {endings[title][1]}: {text[:80]!r}")
    for title, (request_id, _) in endings.items():
        in_digest = any("batch" in event.get("detail", {}) for event in by_request[request_id])
        if copies[title] != (0 if in_digest else 1):
            faults.append(f"card: {title} has {copies[title]} of its own")
    return faults
