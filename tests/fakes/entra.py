"""Microsoft Entra's token endpoint, for an app that signs in as itself."""

import secrets

from aiohttp import web

from tests.fakes.server import Server


class FakeEntra(Server):
    APP = {"tenant_id": "example.onmicrosoft.com", "client_id": "app-1", "client_secret": "entra-secret"}

    def __init__(self):
        self.tokens = []
        super().__init__([web.post("/{tenant}/oauth2/v2.0/token", self._token)])

    def settings(self):
        return self.APP | {"authority": self.url}

    async def _token(self, request):
        given = dict(await request.post()) | {"tenant_id": request.match_info["tenant"]}
        wanted = {"grant_type": "client_credentials", "scope": "https://outlook.office365.com/.default"}
        codes = {"tenant_id": 90002, "client_id": 700016, "client_secret": 7000215}
        for name, value in (self.APP | wanted).items():
            if given.get(name) != value:
                code = codes.get(name, 70011)
                said = f"AADSTS{code}: The {name} is not valid.\r\nTrace ID: 1"
                body = {"error": "invalid_client", "error_description": said, "error_codes": [code]}
                return web.json_response(body, status=401)
        self.tokens.append(secrets.token_urlsafe(1200))  # as long as a real one
        return web.json_response(
            {"token_type": "Bearer", "expires_in": 3599, "access_token": self.tokens[-1]}
        )
