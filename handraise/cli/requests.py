"""handraise list, show and decide"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar
from urllib.parse import quote

import typer
from rich.text import Text

from handraise.cli.common import (
    DEFAULT_CONFIG,
    ConfigOption,
    JsonOption,
    console,
    fail,
    open_bot,
    print_json,
    read_pairs,
)

if TYPE_CHECKING:
    from handraise.core.view import RequestView

T = TypeVar("T")

Url = Annotated[
    str | None, typer.Option(envvar="HANDRAISE_URL", help="Default: the config's.", show_default=False)
]
Token = Annotated[
    str | None, typer.Option(envvar="HANDRAISE_TOKEN", help="A person's token.", show_default=False)
]
RequestId = Annotated[str, typer.Argument(metavar="ID")]


def _call(
    config: Path, url: str | None, token: str, path: str, shape: type[T], body: object = None, **query: Any
) -> T:
    import httpx

    from handraise.core import exact_json
    from handraise.core.privacy.masking import visible

    if not (token.isascii() and token.isprintable()):
        fail("A token is plain ASCII. Copy it again from the config or .env.", 2)
    if url is None:
        from handraise.bot.bot import Bot

        url = Bot(config).setup.public_url
    try:
        response = httpx.request(
            "GET" if body is None else "POST",
            f"{url.rstrip('/')}/v1/requests{path}",
            params={name: value for name, value in query.items() if value},
            content=None if body is None else exact_json.encode(body),
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=30,
        )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        fail(f"Handraise does not answer ({error}). Is `handraise serve` running at that --url?")
    if "json" not in response.headers.get("content-type", ""):
        fail(f"{url} answered {response.status_code}, and not as Handraise does. Check --url.")
    if not response.is_success:
        fail(visible(response.json().get("detail", response.text)))
    return exact_json.decode(response.content, shape)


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
        page = _call(config, url, token, "", Page, status=wanted, mine=mine, limit=limit, cursor=cursor)
    elif mine:
        fail("--mine needs your token: set HANDRAISE_TOKEN.", 2)
    else:
        from handraise.bot.desk.listing import OPERATOR, list_cases
        from handraise.core.viewing import person_view

        bot = open_bot(config)
        cases, after = list_cases(bot, OPERATOR, status=wanted, limit=limit, cursor=cursor)
        page = Page([person_view(case, bot.setup, bot.clock()) for case in cases], after)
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
    from handraise.core.view import RequestView

    if token is not None:
        view = _call(config, url, token, f"/{quote(request_id, safe='')}", RequestView)
    else:
        from handraise.bot.desk.listing import OPERATOR, visible_case
        from handraise.core.viewing import person_view

        bot = open_bot(config)
        view = person_view(visible_case(bot, OPERATOR, request_id), bot.setup, bot.clock())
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
    from handraise.core.view import RequestView

    if token is None:
        fail("Deciding needs a person's token. Set HANDRAISE_TOKEN to your `token` from the config.", 2)
    if verdict.lower() not in (verdicts := ("approve", "reject", "return", "answer")):
        fail(f"Unknown verdict {verdict!r}; {nearest(verdict, verdicts)}", 2)
    path = f"/{quote(request_id, safe='')}"
    body: dict[str, Any] = {
        "verdict": verdict.lower(),
        "revision": revision,
        "choice": choice,
        "feedback": feedback,
    }
    if arg or value:
        view = _call(config, url, token, path, RequestView)
        known = form_fields(view.request.form) if view.request.form else edit_fields(view.request, view.args)
        fields = {field.name: field for field in known}
        for key, pairs, flag in (("args", arg, "--arg"), ("values", value, "--value")):
            typed = read_pairs(pairs or [], flag, as_text=True)
            body[key] = {
                name: from_text(fields[name], text) if name in fields else text
                for name, text in typed.items()
            } or None
    view = _call(config, url, token, f"{path}/decision", RequestView, body)
    return print_json(view) if as_json else _print(view)
