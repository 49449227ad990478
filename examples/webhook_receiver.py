"""Receives Handraise's webhooks and prints each decision. docs/guides/webhooks.md shows the config.

WEBHOOK_SECRET=whsec_... python examples/webhook_receiver.py [PORT]
"""

import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

webhook = Webhook(os.environ["WEBHOOK_SECRET"])
handled: set[str] = set()  # in production, a table with a unique key


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            event = webhook.verify(body, dict(self.headers))
        except WebhookVerificationError:
            self.send_error(401)
            return
        # An event comes again whenever Handraise did not hear the answer.
        if self.headers["webhook-id"] not in handled:
            if event["type"] == "request.decided":
                request = event["data"]
                print(request["id"], request["status"], request["decision"]["args"], flush=True)
            handled.add(self.headers["webhook-id"])
        self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8421), Receiver)
    print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
