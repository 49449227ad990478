"""The gateway's own sign-in to a hosted server.

The SDK's provider gets and renews the tokens, but carries no call: it would send them one at a time, and
forgets when a stored token expires.
"""

import asyncio
import logging
import os
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
from filelock import AsyncFileLock
from mcp.client.auth import OAuthClientProvider, OAuthFlowError
from mcp.client.auth.extensions.client_credentials import ClientCredentialsOAuthProvider
from mcp.shared import auth
from pydantic import AnyUrl, BaseModel, ValidationError

from handraise.agent_runtime.gateway.credentials import OAuth, private_folder
from handraise.agent_runtime.gateway.messages import INTERNAL_ERROR
from handraise.agent_runtime.gateway.upstream import NotSent, hide_everywhere
from handraise.privacy.invisible import one_line
from handraise.util import exact_json
from handraise.util.files import write_whole
from handraise.util.proxies import proxied
from handraise.util.text import shorten

# It logs each failure with a traceback, and with what the server answered.
logging.getLogger("mcp.client.auth").setLevel(logging.CRITICAL)

_EARLY_SECONDS = 30
_LOGIN_SECONDS = 600
_PAGE = b"HTTP/1.1 %s\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n%s"


class _Login(BaseModel):
    """What is kept of a sign-in. It is the SDK's `TokenStorage`."""

    tokens: auth.OAuthToken | None = None
    renew_at: float | None = None
    client: auth.OAuthClientInformationFull | None = None
    issuer: auth.OAuthMetadata | None = None
    resource: auth.ProtectedResourceMetadata | None = None

    @property
    def access_token(self) -> str | None:
        return self.tokens.access_token if self.tokens else None

    @property
    def is_due(self) -> bool:
        return self.renew_at is not None and time.time() > self.renew_at

    async def get_tokens(self) -> auth.OAuthToken | None:
        return self.tokens

    async def set_tokens(self, tokens: auth.OAuthToken) -> None:
        self.tokens, lasts = tokens, tokens.expires_in
        self.renew_at = time.time() + max(lasts - _EARLY_SECONDS, lasts / 2) if lasts else None

    async def get_client_info(self) -> auth.OAuthClientInformationFull | None:
        return self.client

    async def set_client_info(self, client_info: auth.OAuthClientInformationFull) -> None:
        self.client = client_info


class Tokens:
    """For one server, and shared by all connections to it."""

    def __init__(self, name: str, url: str, settings: OAuth) -> None:
        self._name, self._url, self._settings = name, url, settings
        self.path = private_folder() / f"{name}-{exact_json.digest(url)[:12]}.oauth.json"
        self._login = _Login()
        self._lock = asyncio.Lock()
        if not settings.is_machine:
            self._hold(self._read())

    async def current(self) -> str | None:
        if self._login.is_due:
            await self.renew(self._login.access_token, None)
        return self._login.access_token

    async def renew(self, stale: str | None, challenge: httpx2.Headers | None) -> bool:
        """Whether there is another token now. `challenge` is the server's refusal of this one."""
        # Shielded, since a refresh token that was used is lost unless its successor is saved.
        await asyncio.shield(self._renew(stale, challenge))
        return self._login.access_token != stale

    async def _renew(self, stale: str | None, challenge: httpx2.Headers | None) -> None:
        async with self._lock:
            if self._login.access_token != stale:
                return
            if self._settings.is_machine:
                with self._explained():
                    self._hold(await self._as_machine(challenge))
            elif self.path.exists():
                # Other gateways share the file, and a refresh token may work only once.
                async with AsyncFileLock(f"{self.path}.lock", mode=0o600):
                    self._hold(login := self._read())
                    if (
                        login.tokens
                        and login.tokens.refresh_token
                        and (login.access_token == stale or login.is_due)
                    ):
                        provider = self._provider(login, "http://127.0.0.1/unused")
                        provider.context.token_expiry_time = 1
                        with self._explained():
                            await self._drive(provider, None)
                        self._save(login)

    async def _as_machine(self, challenge: httpx2.Headers | None) -> _Login:
        login, settings = _Login(), self._settings
        client = str(settings.client_id), str(settings.client_secret)
        # Its own `issuer` is newer than the SDK that browser-use pins, so `_require_issuer` does that check.
        with warnings.catch_warnings(action="ignore"):
            provider = ClientCredentialsOAuthProvider(
                self._url, login, *client, settings.auth_method, settings.scope
            )
        await self._drive(provider, self._with_scope(challenge or await self._challenge()))
        return login

    async def sign_in(self, show: Callable[[str], None]) -> None:
        """`show` takes the address that the person must open. Raises NotSent."""
        if self._settings.is_machine:
            await self.renew(None, None)
            return
        answer: asyncio.Future[dict[str, str]] = asyncio.get_running_loop().create_future()
        state = ""

        async def redirect(url: str) -> None:
            nonlocal state
            state = dict(parse_qsl(urlsplit(url).query)).get("state", "")
            show(url)

        async def visit(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            query = dict(
                parse_qsl((await reader.readline()).decode("latin-1").partition("?")[2].partition(" ")[0])
            )
            while (await reader.readline()).strip():
                pass
            if state and query.get("state") == state and not answer.done():
                writer.write(_PAGE % (b"200 OK", b"Go back to the terminal. You can close this page."))
                answer.set_result(query)
            else:
                writer.write(_PAGE % (b"404 Not Found", b"This is not the sign-in that is waiting."))
            writer.close()

        async def callback() -> auth.AuthorizationCodeResult:
            query = await asyncio.wait_for(answer, _LOGIN_SECONDS)
            if "code" not in query:
                raise OAuthFlowError(
                    query.get("error_description") or query.get("error", "no code came back")
                )
            return auth.AuthorizationCodeResult(code=query["code"], state=state, iss=query.get("iss"))

        with self._explained():
            listener = await asyncio.start_server(visit, "127.0.0.1", self._settings.callback_port)
            try:
                address = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/callback"
                login = _Login(client=self._known_client(address))
                provider = self._provider(
                    login, address, redirect_handler=redirect, callback_handler=callback
                )
                await self._drive(provider, self._with_scope(await self._challenge()))
            finally:
                listener.close()
        login.issuer, login.resource = (
            provider.context.oauth_metadata,
            provider.context.protected_resource_metadata,
        )
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        async with AsyncFileLock(f"{self.path}.lock", mode=0o600):
            self._save(login)

    def _known_client(self, address: str) -> auth.OAuthClientInformationFull | None:
        settings = self._settings
        return settings.client_id and auth.OAuthClientInformationFull(  # type: ignore[return-value]
            client_id=settings.client_id,
            client_secret=settings.client_secret,
            redirect_uris=[AnyUrl(address)],
            token_endpoint_auth_method=settings.auth_method if settings.client_secret else "none",
        )

    def _provider(self, login: _Login, address: str, **handlers: Any) -> OAuthClientProvider:
        about = auth.OAuthClientMetadata(
            client_name="Handraise gateway",
            redirect_uris=[AnyUrl(address)],
            token_endpoint_auth_method="none",
        )
        provider = OAuthClientProvider(self._url, about, login, **handlers)
        provider.context.oauth_metadata, provider.context.protected_resource_metadata = (
            login.issuer,
            login.resource,
        )
        return provider

    def _with_scope(self, challenge: httpx2.Headers) -> httpx2.Headers:
        """The provider asks for the scope that the server names, so the entry's own goes there."""
        said = challenge.get("www-authenticate", "Bearer ").partition(" ")[2]
        own = f'scope="{self._settings.scope}", ' if self._settings.scope else ""
        return httpx2.Headers({"www-authenticate": f"Bearer {own}{said}"})

    async def _challenge(self) -> httpx2.Headers:
        ping = {"jsonrpc": "2.0", "id": 0, "method": "ping"}
        accept = {"accept": "application/json, text/event-stream"}
        async with (
            _client() as http,
            http.stream("POST", self._url, json=ping, headers=accept, follow_redirects=True) as response,
        ):
            return response.headers

    async def _drive(self, provider: OAuthClientProvider, challenge: httpx2.Headers | None) -> None:
        """Runs the provider's flow up to the point where it would send a request with a token."""
        wanted = httpx2.Request("POST", self._url)
        async with _client() as http, aclosing(provider.async_auth_flow(wanted)) as flow:
            outgoing = await anext(flow)
            while "authorization" not in wanted.headers:
                if outgoing is not wanted:
                    if outgoing.method == "POST":
                        self._require_issuer(provider)
                    response = await http.send(outgoing)
                    if response.is_server_error:
                        raise OAuthFlowError(f"the authorisation server answered HTTP {response.status_code}")
                elif challenge is None:
                    return
                else:
                    response, challenge = httpx2.Response(401, headers=challenge, request=wanted), None
                outgoing = await flow.asend(response)

    def _require_issuer(self, provider: OAuthClientProvider) -> None:
        """Or the MCP server would choose who is sent the client's secret."""
        if (
            not (issuer := self._settings.issuer) or provider.context.token_expiry_time
        ):  # a renewal goes as before
            return
        context = provider.context
        asked = context.auth_server_url or context.get_authorization_base_url(self._url)
        said = context.oauth_metadata.issuer if context.oauth_metadata else ""
        if {str(each).rstrip("/") for each in (asked, said)} != {issuer.rstrip("/")}:
            raise OAuthFlowError(f"the server names {asked} for that, and not the issuer {issuer}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OAuthFlowError, httpx2.HTTPError, OSError, ValueError) as error:
            is_safe = isinstance(error, OAuthFlowError | OSError)  # the others may quote a URL or a token
            cause = shorten(one_line(str(error)), 300) if is_safe and str(error) else type(error).__name__
            for secret in filter(None, [self._settings.client_secret, urlsplit(self._url).query]):
                cause = cause.replace(secret, "…")
            raise NotSent(
                INTERNAL_ERROR, f"The gateway could not sign in to {self._name} ({cause})."
            ) from None

    def _read(self) -> _Login:
        try:
            return _Login.model_validate_json(self.path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return _Login()

    def _save(self, login: _Login) -> None:
        write_whole(self.path, login.model_dump_json(exclude_none=True).encode(), 0o600)
        self._hold(login)

    def _hold(self, login: _Login) -> None:
        self._login = login
        tokens = [login.tokens.access_token, login.tokens.refresh_token] if login.tokens else []
        secret = self._settings.client_secret or (login.client.client_secret if login.client else None)
        hide_everywhere(os.fspath(self.path), filter(None, [*tokens, secret]))


def _client() -> httpx2.AsyncClient:
    return httpx2.AsyncClient(transport=proxied(httpx2.AsyncHTTPTransport), timeout=20)
