"""A strict OpenID provider: one client, one redirect URI, PKCE, and codes that work once."""

import base64
import hashlib
import secrets
import time
from urllib.parse import urlencode

from aiohttp import web
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

from tests.fakes.server import Server


class FakeOidc(Server):
    """`account` is whoever is signed in at the provider. `id_claims` overrides what the ID token says."""

    CLIENT, SECRET = "handraise", "stand-in-secret"

    def __init__(self, redirect_uri=None):
        self.redirect_uri = redirect_uri
        self.key = self.signing_key = RSAKey.generate_key(2048, {"kid": "one"})
        self.account = {"sub": "1", "email": "mei@example.com", "email_verified": True}
        self.id_claims = {}
        self.bare_id_token = False  # the profile is only at the userinfo endpoint
        self.omitted = ()  # claims that the ID token leaves to userinfo, as Okta's does
        self.profile = {}  # overrides what userinfo says
        self.logged_in_at = time.time() - 3600  # of the session at the provider
        self._codes, self._tokens = {}, {}
        super().__init__(
            [
                web.get("/.well-known/openid-configuration", self._discovery),
                web.get("/keys", self._keys),
                web.get("/authorize", self._authorize),
                web.post("/token", self._token),
                web.get("/userinfo", self._userinfo),
            ]
        )

    def settings(self, **more):
        return {"issuer": self.url, "client_id": self.CLIENT, "client_secret": self.SECRET, **more}

    async def _discovery(self, request):
        return web.json_response(
            {
                "issuer": self.url,
                "authorization_endpoint": f"{self.url}/authorize",
                "token_endpoint": f"{self.url}/token",
                "userinfo_endpoint": f"{self.url}/userinfo",
                "jwks_uri": f"{self.url}/keys",
                "response_types_supported": ["code"],
                "subject_types_supported": ["public"],
                "id_token_signing_alg_values_supported": ["RS256"],
            }
        )

    async def _keys(self, request):
        return web.json_response(KeySet([self.key]).as_dict(private=False))

    async def _authorize(self, request):
        query = request.query
        fixed = {
            "client_id": self.CLIENT,
            "redirect_uri": self.redirect_uri,
            "response_type": "code",
            "code_challenge_method": "S256",
        }
        wrong = [name for name, value in fixed.items() if query.get(name) != value]
        wrong += [name for name in ("state", "nonce", "code_challenge") if not query.get(name)]
        if wrong or not {"openid", "email"} <= set(query.get("scope", "").split()):
            return web.Response(status=400, text=f"invalid_request: {wrong or 'scope'}")
        if self.account is None:  # disabled
            raise web.HTTPFound(
                f"{self.redirect_uri}?{urlencode({'error': 'access_denied', 'state': query['state']})}"
            )
        if "max_age" in query and time.time() - self.logged_in_at > int(query["max_age"]):
            self.logged_in_at = time.time()
        code = secrets.token_urlsafe()
        self._codes[code] = (dict(query), self.account)
        raise web.HTTPFound(f"{self.redirect_uri}?{urlencode({'code': code, 'state': query['state']})}")

    async def _token(self, request):
        credentials = base64.b64encode(f"{self.CLIENT}:{self.SECRET}".encode()).decode()
        if request.headers.get("Authorization") != f"Basic {credentials}":
            return web.json_response({"error": "invalid_client"}, status=401)
        form = await request.post()
        asked, account = self._codes.pop(form.get("code"), ({}, None))
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        given = (
            form.get("grant_type"),
            form.get("redirect_uri"),
            base64.urlsafe_b64encode(digest).decode()[:-1],
        )
        if given != ("authorization_code", self.redirect_uri, asked.get("code_challenge")):
            return web.json_response({"error": "invalid_grant"}, status=400)
        now, access = int(time.time()), secrets.token_urlsafe()
        claims = {"iss": self.url, "aud": self.CLIENT, "iat": now, "exp": now + 300, "nonce": asked["nonce"]}
        claims |= {"sub": account["sub"]} if self.bare_id_token else account
        claims |= {"auth_time": int(self.logged_in_at)} if "max_age" in asked else {}
        claims = {name: value for name, value in claims.items() if name not in self.omitted}
        id_token = jwt.encode({"alg": "RS256", "kid": "one"}, claims | self.id_claims, self.signing_key)
        self._tokens[f"Bearer {access}"] = account
        return web.json_response({"access_token": access, "token_type": "Bearer", "id_token": id_token})

    async def _userinfo(self, request):
        account = self._tokens.get(request.headers.get("Authorization"))
        return web.json_response(
            account | self.profile if account else {"error": "invalid_token"}, status=200 if account else 401
        )
