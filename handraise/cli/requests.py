"""handraise list, show, decide and cancel, and a command for each verb"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text

from handraise.cli.common import (
    DEFAULT_CONFIG,
    ConfigOption,
    JsonOption,
    console,
    fail,
    open_desk,
    print_json,
    read_pairs,
)

if TYPE_CHECKING:
    from handraise.cli.api import Api
    from handraise.core.verbs import Verb
    from handraise.core.view import RequestView


Url = Annotated[
    str | None, typer.Option(envvar="HANDRAISE_URL", help="Default: the config's.", show_default=False)
]
Token = Annotated[
    str | None, typer.Option(envvar="HANDRAISE_TOKEN", help="From the config.", show_default=False)
]
RequestId = Annotated[str, typer.Argument(metavar="ID")]


@contextmanager
def _api(config: Path, url: str | None, token: str | None, whose: str = "a person's") -> Iterator["Api"]:
    from handraise.cli.api import Api, ApiError

    if token is None:
        fail(f"This needs {whose} token. Set HANDRAISE_TOKEN to its `token` from the config.", 2)
    if not (token.isascii() and token.isprintable()):
        fail("A token is plain ASCII. Copy it again from the config or .env.", 2)
    if url is None:
        from handraise.bot.desk.desk import Desk

        url = Desk.open(config).setup.public_url
    try:
        yield Api(url, token)
    except ApiError as error:
        fail(str(error))


def list_requests(
    status: Annotated[str, typer.Option(help="open, closed, all, or one status.")] = "open",
    mine: Annotated[bool, typer.Option("--mine", help="Only those that wait for me.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=200)] = 50,
    cursor: Annotated[
        str | None, typer.Option(help="Go on from an earlier page.", show_default=False)
    ] = None,
    url: Url = None,
    token: Token = None,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """List requests, newest first. Without a token, it reads the config's store."""
    from handraise.core.privacy.masking import one_line, shorten
    from handraise.core.view import Page

    wanted = None if status == "all" else status
    if token is not None:
        with _api(config, url, token) as api:
            page = api.page(status=wanted, mine=mine, limit=limit, cursor=cursor)
    elif mine:
        fail("--mine needs your token: set HANDRAISE_TOKEN.", 2)
    else:
        from handraise.bot.desk.access import OPERATOR, list_cases
        from handraise.core.viewing import person_view

        desk = open_desk(config)
        cases, after = list_cases(
            desk.store, desk.setup, OPERATOR, desk.clock(), status=wanted, limit=limit, cursor=cursor
        )
        page = Page([person_view(case, desk.setup, desk.clock()) for case in cases], after)
    if as_json:
        return print_json(page)
    for each in page.items:
        who = ", ".join(each.decision.by or [each.decision.via] if each.decision else each.waiting_for)
        console().print(f"{each.id}  {each.status:<9}  {shorten(one_line(each.request.title), 120)}")
        console().print(
            f"  {each.created_at.astimezone():%m-%d %H:%M}  {each.agent} → {who or 'nobody'}", style="dim"
        )
    if not page.items:
        console().print("No requests." if wanted is None else f"No {wanted} requests.")
    if page.next:
        console(stderr=True).print(f"More: --cursor {page.next}")


def show(
    request_id: RequestId,
    url: Url = None,
    token: Token = None,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Show the whole of one request."""

    if token is not None:
        with _api(config, url, token) as api:
            view = api.read(request_id)
    else:
        from handraise.bot.desk.access import OPERATOR, visible_case
        from handraise.core.viewing import person_view

        desk = open_desk(config)
        view = person_view(
            visible_case(desk.store, desk.setup, OPERATOR, request_id, desk.clock()), desk.setup, desk.clock()
        )
    return print_json(view) if as_json else _print(view)


def _print(view: "RequestView") -> None:
    from handraise.core import exact_json
    from handraise.core.form import form_fields
    from handraise.core.privacy.masking import one_line
    from handraise.core.request import bounds_of, options_of

    request, decision, dumps = view.request, view.decision, exact_json.dumps
    before = {name: f"{dumps(value)} → " for name, value in request.before.items()}
    rows = [
        ("ID", f"{view.id}, revision {view.revision}"),
        (
            "Status",
            view.status + (f" by {', '.join(decision.by) or '-'} via {decision.via}" if decision else ""),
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
        ),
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
        *(("Context", f"{name} = {dumps(value)}") for name, value in request.context.items()),
        ("Approved so far", ", ".join(view.approvals) if decision is None else ""),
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
    console().print(one_line(request.title), style="bold")
    for label, value in rows:
        if value:
            console().print(Text(f"{label:<16}", "dim") + Text(one_line(str(value)), "none"))


def decide(
    request_id: RequestId,
    verdict: Annotated[str, typer.Argument(help="approve, reject, return or answer.")],
    arg: Annotated[list[str] | None, typer.Option(help="An edit, as NAME=VALUE.", show_default=False)] = None,
    choice: Annotated[str | None, typer.Option(help="An option's id.", show_default=False)] = None,
    value: Annotated[
        list[str] | None, typer.Option(help="A form's field, as NAME=VALUE.", show_default=False)
    ] = None,
    feedback: str | None = None,
    revision: Annotated[
        int, typer.Option(help="The one you saw in `show`. Needed once someone has edited it.")
    ] = 1,
    url: Url = None,
    token: Token = None,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Decide a request, as the person whose token this is."""
    from handraise.core.form import edit_fields, form_fields, from_text
    from handraise.core.spelling import nearest

    if verdict.lower() not in (verdicts := ("approve", "reject", "return", "answer")):
        fail(f"Unknown verdict {verdict!r}; {nearest(verdict, verdicts)}", 2)
    body: dict[str, Any] = {
        "verdict": verdict.lower(),
        "revision": revision,
        "choice": choice,
        "feedback": feedback,
    }
    if arg or value:
        with _api(config, url, token) as api:
            view = api.read(request_id)
        known = form_fields(view.request.form) if view.request.form else edit_fields(view.request, view.args)
        fields = {field.name: field for field in known}
        for key, pairs, flag in (("args", arg, "--arg"), ("values", value, "--value")):
            typed = read_pairs(pairs or [], flag, as_text=True)
            body[key] = {
                name: from_text(fields[name], text) if name in fields else text
                for name, text in typed.items()
            } or None
    with _api(config, url, token) as api:
        view = api.post(request_id, "decision", body)
    return print_json(view) if as_json else _print(view)


def cancel(
    request_id: RequestId,
    reason: Annotated[str | None, typer.Option(help="Shown on its cards.", show_default=False)] = None,
    url: Url = None,
    token: Token = None,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Withdraw a request, with the token of the agent that made it."""
    with _api(config, url, token, "the agent's") as api:
        view = api.post(request_id, "cancel", {"reason": reason})
    return print_json(view) if as_json else _print(view)


def command_for(verb: "Verb") -> Callable[..., None]:
    def act(
        request_id: RequestId,
        url: Url = None,
        token: Token = None,
        config: ConfigOption = DEFAULT_CONFIG,
        as_json: JsonOption = False,
    ) -> None:
        with _api(config, url, token) as api:
            view = api.post(request_id, verb.name, {})
        return print_json(view) if as_json else _print(view)

    return act
