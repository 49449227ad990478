"""The company of a chaos run: its people, its rules, and the mix of what its agents ask."""

from typing import NamedTuple

from tests.fakes.teams import guid

# Each group, and its share of the cards. All but Feishu take few edits a minute.
GROUPS = {
    "slack:C0FIN": 2,
    **{f"feishu:oc_{number}": 4 for number in range(4)},
    **{f"teams:19:{number}@thread.tacv2": 1 for number in range(4)},
    **{f"telegram:-100{number}": 1 for number in range(4)},
}
AGENTS = ["order-bot", "other-bot", "gateway-bot"]
PEOPLE = ["mei", "omar", "lena", "ada", "audra", "otto", "tess"]
ADMIN = "ada"
# Reloads take tess out of finance, and put her back.
FINANCE, TEMP = ["mei", "omar"], "tess"
# Each is a trap: mei is in the next stage too, omar is the requester, and mei is never away.
DEPUTIES = {"lena": "mei", "ada": "omar", "mei": "otto"}
TRAVELLERS = ["lena", "ada"]
STAGES = {"manager": ["lena"], "finance": ["mei", "omar", "ada"]}
RECEIVERS = ["audra", "mei", "omar"]
# The people file takes audra out of the clerks, and puts her back.
CLERKS, TEMP_CLERK = ["otto"], "audra"
ENROLLED, ITS_PERSON = "omar@laptop", "omar"
SERVICE = "payments"
TEAM_RULES = "rules: [{name: all, steps: [{to: [finance]}]}]\n"
AMOUNT = 100
# Pings and a link, if anything took them for more than text.
MARKUP = "<!channel> <at id=ou_otto></at> [here](http://markup.invalid) <http://markup.invalid|here> @markup"


class Kind(NamedTuple):
    share: int  # of 2,000
    rules: tuple[str, ...]  # an order takes one of these; it is also its action
    has_card: bool = False
    has_screenshot: bool = False


MIX = {
    "allowed by a rule": Kind(919, ("allow",)),
    "under a rule with grants": Kind(400, ("grant",)),
    "denied by a rule": Kind(100, ("deny",)),
    "a rule cannot judge it": Kind(10, ("error",)),
    "nobody answers": Kind(20, ("single", "staged")),
    "one approver, by the API": Kind(100, ("single",)),
    "a quorum, by the API": Kind(60, ("quorum",)),
    "stages, by the API": Kind(80, ("staged",)),
    "a grace period, by the API": Kind(30, ("grace",)),
    "through the gateway": Kind(40, ("allow", "single")),
    "with a receipt": Kind(60, ("allow", "single", "grant")),
    "in a plan": Kind(60, ("allow", "single", "quorum", "staged")),
    "from an enrolled agent": Kind(20, ("single", "staged")),
    "under a team's file": Kind(20, ("team",)),
    "for people from a file": Kind(20, ("clerk",)),
    "a take-over": Kind(1, ("screen",)),
    "on a card": Kind(50, ("single", "quorum", "staged"), has_card=True),
    "on a card, with a screenshot": Kind(9, ("single",), has_card=True, has_screenshot=True),
    "on a card, with a screenshot to scan": Kind(1, ("scan",), has_card=True, has_screenshot=True),
}
assert sum(kind.share for kind in MIX.values()) == 2000


def account_of(person, platform):
    number = 100 + PEOPLE.index(person)
    return {"slack": f"U_{person}", "feishu": f"ou_{person}", "teams": guid(number), "telegram": str(number)}[
        platform
    ]


def config(fakes, slack_mode):
    """`fakes` are the platforms' stand-ins, by name."""
    for platform, fake in fakes.items():
        for name in PEOPLE:
            fake.add_user(account_of(name, platform))
    for platform, _, address in (group.partition(":") for group in GROUPS):
        if platform in fakes:
            fakes[platform].add_group(address, list(fakes[platform].users))
    return {
        "connectors": {
            name: fake.settings(slack_mode if name == "slack" else "http") for name, fake in fakes.items()
        },
        "agents": {name: {"token": f"{name}-token"} for name in AGENTS},
        "people": {
            name: {"token": f"{name}-token", **{platform: account_of(name, platform) for platform in fakes}}
            | ({"deputy": DEPUTIES[name]} if name in DEPUTIES else {})
            for name in PEOPLE
        },
        "people_from": [{"file": "people.csv"}],
        "enrollment": {"roles": ["finance"]},
        "services": {SERVICE: {"token": f"{SERVICE}-token", "actions": ["*"]}},
        "roles": roles(with_temp=True),
        "rules": _rules([group for group in GROUPS if group.partition(":")[0] in fakes]),
    }


def people_file(with_temp):
    rows = [*((each, "clerks") for each in CLERKS), (TEMP_CLERK, "clerks" * with_temp)]
    return "".join(f"{id},{roles}\n" for id, roles in [("id", "roles"), *rows])


def roles(with_temp):
    return {"finance": FINANCE + [TEMP] * with_temp, "admin": [ADMIN]}


def _rules(groups):
    finance, gateway = [{"to": ["finance"]}], 'action == "mcp.shop.refund"'
    grants = {"max": "1h", "same": ["args.shop"]}
    rules = [
        {"name": "allow", "when": 'action == "allow"', "autonomy": "allow"},
        {"name": "deny", "when": 'action == "deny"', "autonomy": "deny"},
        {"name": "error", "when": 'action == "error" && args.order > 5', "autonomy": "deny"},
        {"name": "after-the-error", "when": 'action == "error"', "autonomy": "allow"},
        {"name": "grant", "when": 'action.startsWith("grant")', "grants": grants, "steps": finance},
        {"name": "grace", "when": 'action == "grace"', "grace": "1s", "steps": finance},
        {
            "name": "gateway-allow",
            "when": f'{gateway} && args.order.startsWith("allow")',
            "autonomy": "allow",
        },
        {"name": "gateway", "when": gateway, "steps": finance},
        {"include": "team.yaml", "actions": ["team"]},
        {"name": "after-the-team", "when": 'action == "team"', "autonomy": "allow"},
        {"name": "clerk", "when": 'action == "clerk"', "steps": [{"to": ["clerks"]}]},
        {"name": "screen", "when": 'action == "screen"', "steps": finance},
    ]
    for number, group in enumerate([None, *groups]):

        def steps(people, group=group):
            return [{"to": people, "via": [group] if group else []}]

        stages = [{"name": name, "steps": steps(people)} for name, people in STAGES.items()]
        for name, rule in {
            "single": {"steps": steps(["finance"]), "require_scan": False},
            "scan": {"steps": steps(["finance"])},
            "quorum": {"steps": steps(["finance"]), "approvals": 2},
            "staged": {"stages": stages, "hand_over_to": RECEIVERS},
        }.items():
            when = f'action == "{name}" && args.group == "{(group or "").partition("@")[0]}"'
            rules.append({"name": f"{name}-{number}", "when": when, **rule})
    return rules
