"""handraise enroll"""

import json
import socket
import time
from typing import Any, NamedTuple

import click

from handraise.agent_runtime.protocol.enrolled import enrollment_file, or_enrolled, save_enrollment
from handraise.agent_runtime.protocol.session import DEFAULT_URL
from handraise.cli.common import fail, open_page
from handraise.model.wire import DEVICE_GRANT
from handraise.privacy.invisible import one_line

_SLOWER = 5  # seconds, as RFC 8628 says


class Enrolled(NamedTuple):
    token: str
    agent: str
    expires_at: str


@click.command()
@click.option("--url", envvar="HANDRAISE_URL", help="The service. Default: HANDRAISE_URL, or the last one.")
@click.option("--name", help="This machine's name, as people will read it. Default: its host name.")
@click.option("--json", "as_json", is_flag=True, help="Print the token as JSON, and do not save it.")
def enroll(url: str | None, name: str | None, as_json: bool) -> None:
    """Get this machine a token of its own, for agents that act for you."""
    url = (url or or_enrolled(None, None)[0] or DEFAULT_URL).strip().rstrip("/")
    enrolled = enroll_machine(url, name)
    if as_json:
        return click.echo(json.dumps(enrolled._asdict()))
    save_enrollment(url, enrolled.token)
    click.echo(f"Its token is in {enrollment_file()}, where the SDK and the commands find it.")


def enroll_machine(url: str, name: str | None = None) -> Enrolled:
    """Waits for the person. Ends the process if there is no token to be had."""
    machine = name or socket.gethostname().partition(".")[0]
    begun = _post(url, "device", client_id="handraise", machine=machine[:200])
    if "device_code" not in begun:
        fail(one_line(str(begun["error_description"])), 2)
    link = one_line(str(begun["verification_uri_complete"]))
    click.echo(
        f"Open {link}\nSign in, check that it shows {one_line(begun['user_code'])}, and press Confirm."
    )
    if link.startswith(("https://", "http://")):
        open_page(link)
    interval, give_up_at = begun["interval"], time.monotonic() + begun["expires_in"]
    while True:
        time.sleep(interval)
        reply = _post(url, "token", grant_type=DEVICE_GRANT, device_code=begun["device_code"])
        if "access_token" in reply:
            enrolled = Enrolled(reply["access_token"], reply["agent"], reply["expires_at"])
            click.echo(one_line(f"This machine is {enrolled.agent}, until {enrolled.expires_at[:10]}."))
            return enrolled
        if reply["error"] not in ("authorization_pending", "slow_down", "unavailable"):
            fail(one_line(str(reply["error_description"])))
        if time.monotonic() > give_up_at:
            fail("Nobody confirmed the code in time. Run the command again.")
        interval += _SLOWER * (reply["error"] == "slow_down")


def _post(url: str, route: str, **form: str) -> dict[str, Any]:
    import httpx

    from handraise.util.proxies import proxied

    try:
        with httpx.Client(transport=proxied(httpx.HTTPTransport), timeout=30) as http:
            reply = dict(http.post(f"{url}/oauth/{route}", data=form).json())
        if reply.keys() & {"device_code", "access_token", "error_description"}:
            return reply
        cause = "its answer is not an enrolment's"
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, TypeError) as error:
        cause = str(error) if isinstance(error, httpx.HTTPError) else "its answer is not Handraise's"
    return {"error": "unavailable", "error_description": f"No enrolment at {url} ({cause}). Check --url."}
