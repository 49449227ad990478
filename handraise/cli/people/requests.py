"""handraise list, show, decide and cancel, and a command for each verb"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from handraise.cli.common import config_option, fail, json_option, print_json, read_pairs
from handraise.util import distribution

if TYPE_CHECKING:
    from handraise.bot.commands.handler import Commands
    from handraise.cli.people.api import Api
    from handraise.engine.actions.verbs import Verb
    from handraise.model.view import Page, RequestView

request_id_argument = click.argument("request_id", metavar="ID")


def service_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command takes these as `as_json` and the fields of a `Service`."""
    url = click.option("--url", envvar="HANDRAISE_URL", help="Default: the config's.")
    token = click.option(
        "--token", envvar="HANDRAISE_TOKEN", help="A person's token. Default: HANDRAISE_TOKEN."
    )
    return url(token(config_option(json_option(command))))


class Service(NamedTuple):
    url: str | None
    token: str | None
    config: Path

    @contextmanager
    def api(self, whose: str = "a person's") -> Iterator["Api"]:
        from handraise.agent_runtime.transports.routes import DEFAULT_URL
        from handraise.cli.people.api import Api, ApiError

        url, token = self.url, self.token
        if token is None:
            fail(f"This needs {whose} token. Set HANDRAISE_TOKEN to its `token` from the config.", 2)
        if not (token.isascii() and token.isprintable()):
            fail("A token is plain ASCII. Copy it again from the config or .env.", 2)
        if url is None and distribution.HAS_SERVICE:
            from handraise.bot.commands.handler import Commands

            url = Commands.open(self.config).setup.public_url
        try:
            yield Api(url or DEFAULT_URL, token)
        except ApiError as error:
            fail(str(error))

    def commands(self) -> "Commands":
        if not distribution.HAS_SERVICE:
            fail("Set HANDRAISE_TOKEN. Without it this reads the store, which only the service can.", 2)
        from handraise.cli.common import open_commands

        return open_commands(self.config)


@click.command("list")
@click.option("--status", default="open", show_default=True, help="open, closed, all, or one status.")
@click.option("--mine", is_flag=True, help="Only those that wait for me.")
@click.option("--limit", type=click.IntRange(1, 200), default=50, show_default=True)
@click.option("--cursor", help="Go on from an earlier page.")
@service_options
def list_requests(
    status: str, mine: bool, limit: int, cursor: str | None, as_json: bool, **where: Any
) -> None:
    """List requests, newest first. Without a token, it reads the config's store."""
    from handraise.model.view import Page

    wanted = None if status == "all" else status
    if where["token"] is not None:
        with Service(**where).api() as api:
            page = api.page(status=wanted, mine=mine, limit=limit, cursor=cursor, brief=not as_json)
    elif mine:
        fail("--mine needs your token: set HANDRAISE_TOKEN.", 2)
    else:
        commands = Service(**where).commands()
        from handraise.bot.commands.access import OPERATOR, list_cases
        from handraise.engine.serializers import brief_view, person_view

        cases, after = list_cases(
            commands.store,
            commands.setup,
            OPERATOR,
            commands.clock(),
            status=wanted,
            limit=limit,
            cursor=cursor,
        )
        view = person_view if as_json else brief_view
        page = Page([view(case, commands.setup, commands.clock()) for case in cases], after)
    if as_json:
        return print_json(page)
    print_page(page, "No requests." if wanted is None else f"No {wanted} requests.")


def print_page(page: "Page", if_empty: str) -> None:
    from handraise.privacy.invisible import one_line
    from handraise.util.text import shorten

    for each in page.items:
        who = ", ".join(each.decision.by or [each.decision.via] if each.decision else each.waiting_for)
        click.secho(f"{each.id}  {each.status:<9}  {shorten(one_line(each.request.title), 120)}")
        click.secho(
            f"  {each.created_at.astimezone():%m-%d %H:%M}  {each.agent} → {who or 'nobody'}", dim=True
        )
    if not page.items:
        click.secho(if_empty)
    if page.next:
        click.echo(f"More: --cursor {page.next}", err=True)


@click.command()
@request_id_argument
@service_options
def show(request_id: str, as_json: bool, **where: Any) -> None:
    """Show the whole of one request."""
    if where["token"] is not None:
        with Service(**where).api() as api:
            view = api.read(request_id)
    else:
        commands = Service(**where).commands()
        from handraise.bot.commands.access import OPERATOR, visible_case
        from handraise.engine.serializers import person_view

        view = person_view(
            visible_case(commands.store, commands.setup, OPERATOR, request_id, commands.clock()),
            commands.setup,
            commands.clock(),
        )
    return print_json(view) if as_json else _print(view)


def _print(view: "RequestView") -> None:
    from handraise.model.form import form_fields
    from handraise.model.request import bounds_of, options_of
    from handraise.privacy.invisible import one_line
    from handraise.privacy.shown import change_texts
    from handraise.util import exact_json

    request, decision, dumps = view.request, view.decision, exact_json.dumps
    offer, grant = view.grant_offer, view.grant
    before = {name: f"{dumps(value)} → " for name, value in request.before.items()}
    drawn = {name: change_texts(name, view.args, request.before, None)[0] for name in view.args}
    diffs = {name: text for name, text in drawn.items() if "\n" in text}
    rows = [
        ("ID", f"{view.id}, revision {view.revision}"),
        (
            "Status",
            view.status
            + (f" by {', '.join(decision.by)}" if decision and decision.by else "")
            + (f" via {decision.via}" if decision else ""),
        ),
        (
            "Asked",
            f"{request.action} by {view.agent} under {view.rule}, {request.risk} risk",
        ),
        ("When", f"{view.created_at.astimezone():%F %T}"),
        ("On behalf of", request.requester),
        *(
            (
                "Argument",
                f"{name} = {before.get(name, '')}{dumps(value)}",
            )
            for name, value in view.args.items()
            if name not in diffs
        ),
        ("Not sent", ", ".join(f"{each} (shown with its default)" for each in request.defaults)),
        ("Editable", ", ".join(bounds_of(request))),
        *(
            ("Option", each.label if each.id == each.label else f"{each.id}: {each.label}")
            for each in options_of(request)
        ),
        *(
            ("Field", f"{each.name} ({each.type})")
            for each in (form_fields(request.form) if request.form else [])
        ),
        ("Why", request.reasoning),
        ("Goal", request.goal),
        *(("Step", each) for each in request.steps),
        ("Server says", request.description),
        *(("Preview", f"{name} = {dumps(value)}") for name, value in request.preview.items()),
        *(("Context", f"{name} = {dumps(value)}") for name, value in request.context.items()),
        ("Approved so far", ", ".join(view.approvals) if decision is None else ""),
        ("Stages", ", then ".join(f"{each.name} ({each.status})" for each in view.stages)),
        *(("Note", f"{each.by}: {each.text}") for each in view.notes if decision is None),
        *(
            ("Agent says" if each.from_agent else "Comment", f"{each.by}: {each.text}")
            for each in view.comments
        ),
        ("Comments go to", view.comments and ("the agent too" if request.on_question else "colleagues only")),
        *(("Handed over", f"{each.by} to {each.to}: {each.note or '-'}") for each in view.hand_overs),
        *(
            ("Decided", f"by {who} for {other}")
            for who, other in (decision.on_behalf_of.items() if decision else ())
        ),
        ("Grace until", view.grace_until and f"{view.grace_until.astimezone():%F %T}"),
        ("Grant on offer", offer and f"for up to {offer.max_seconds:g}s: {offer.covers}"),
        ("Grant", grant and not grant.ended_at and f"until {grant.until.astimezone():%F %T}: {grant.covers}"),
        ("Grant ended", grant and grant.end_reason),
        ("Under the grant", decision and decision.grant),
        ("Taken back by", decision and decision.revoked_by),
        ("Waiting for", ", ".join(view.waiting_for)),
        ("Answer", decision and (decision.choice or (decision.values and dumps(decision.values)))),
        ("Feedback", decision and decision.feedback),
        *(
            ("Result", {None: "outcome unknown", True: "done", False: f"failed: {c.detail}"}[c.ok])
            for c in view.claims.values()
        ),
        ("Warning", view.warning),
        ("Link", view.url),
    ]
    click.secho(one_line(request.title), bold=True)
    for label, value in rows:
        if value:
            click.echo(click.style(f"{label:<16}", dim=True) + one_line(str(value)))
    for name, diff in diffs.items():
        click.secho(f"Argument {one_line(name)}", dim=True)
        for line in diff.split("\n"):
            click.secho(line, fg={"+": "green", "-": "red"}.get(line[:1]))


@click.command()
@request_id_argument
@click.argument("verdict")
@click.option("--arg", multiple=True, help="An edit, as NAME=VALUE.")
@click.option("--choice", help="An option's id.")
@click.option("--value", multiple=True, help="A form's field, as NAME=VALUE.")
@click.option("--feedback")
@click.option("--grant", metavar="LENGTH", help="Also approve what follows for that long, such as 30m.")
@click.option("--revision", default=1, help="The one you saw in `show`. Needed once someone has edited it.")
@service_options
def decide(
    request_id: str,
    verdict: str,
    arg: tuple[str, ...],
    choice: str | None,
    value: tuple[str, ...],
    feedback: str | None,
    grant: str | None,
    revision: int,
    as_json: bool,
    **where: Any,
) -> None:
    """Decide a request, as the person whose token this is.

    VERDICT is approve, reject, return or answer.
    """
    from handraise.model.form import edit_fields, form_fields, from_text
    from handraise.util.spelling import nearest

    if verdict.lower() not in (verdicts := ("approve", "reject", "return", "answer")):
        fail(f"Unknown verdict {verdict!r}; {nearest(verdict, verdicts)}", 2)
    body: dict[str, Any] = {
        "verdict": verdict.lower(),
        "revision": revision,
        "choice": choice,
        "feedback": feedback,
        "grant": grant,
    }
    if arg or value:
        with Service(**where).api() as api:
            view = api.read(request_id)
        known = form_fields(view.request.form) if view.request.form else edit_fields(view.request, view.args)
        fields = {field.name: field for field in known}
        for key, pairs, flag in (("args", arg, "--arg"), ("values", value, "--value")):
            typed = read_pairs(pairs, flag, as_text=True)
            body[key] = {
                name: from_text(fields[name], text) if name in fields else text
                for name, text in typed.items()
            } or None
    with Service(**where).api() as api:
        view = api.post(request_id, "decision", body)
    return print_json(view) if as_json else _print(view)


@click.command()
@request_id_argument
@click.option("--reason", help="Shown on its cards.")
@service_options
def cancel(request_id: str, reason: str | None, as_json: bool, **where: Any) -> None:
    """Withdraw a request, with the token of the agent that made it."""
    with Service(**where).api("the agent's") as api:
        view = api.post(request_id, "cancel", {"reason": reason})
    return print_json(view) if as_json else _print(view)


def command_for(verb: "Verb") -> click.Command:
    @click.command(verb.name, help=verb.help)
    @request_id_argument
    @service_options
    def act(request_id: str, as_json: bool, **options: Any) -> None:
        values = {each.name: options.pop(each.name) for each in verb.fields}
        with Service(**options).api() as api:
            view = api.post(request_id, verb.path or verb.name, values)
        return print_json(view) if as_json else _print(view)

    act.params[1:1] = [
        click.Option([f"--{each.name}"], required=each.is_required, help=each.help) for each in verb.fields
    ]
    return act
