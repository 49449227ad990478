"""A small shop's back office, with made-up data, for the example agents to work in."""

import io
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

import jinja2
from PIL import Image, ImageDraw, ImageFont

PAGE = jinja2.Template((Path(__file__).parent / "page.html").read_text("utf-8"), autoescape=True)


class BackOffice:
    """Serves on a free local port while it is open. Its attributes are the shop's own state."""

    def __init__(self) -> None:
        self.orders = {
            "8811": {"item": "保温杯 × 2", "amount": 168, "note": ""},
            "8812": {"item": "办公椅 × 1", "amount": 1200, "note": "", "captcha": True},
            "8813": {"item": "台灯 × 1", "amount": 259, "note": "地址可能要改，先别发"},
            "8814": {"item": "笔记本 × 10", "amount": 95, "note": "", "busy": True},
        }
        self.shipped: list[str] = []
        self.budget = "10000"
        self.captcha = "".join(random.choices("ACDEFHKMNPRTXY347", k=4))

    def __enter__(self) -> "BackOffice":
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.office = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def ship(self, number: str, form: dict[str, str]) -> str:
        """The dialog to show next, if any."""
        order = self.orders[number]
        if order.get("busy"):
            order["busy"] = False
            return "busy"
        if order.get("captcha") and form.get("code", "").upper() != self.captcha:
            return "captcha"
        self.shipped.append(number)
        return ""

    def captcha_png(self) -> bytes:
        image = Image.new("RGB", (130, 44), "#eef2f7")
        draw = ImageDraw.Draw(image)
        for index, letter in enumerate(self.captcha):
            draw.text((12 + 28 * index, 2 + index % 2 * 7), letter, "#334", ImageFont.load_default(28))
        draw.line([(0, 30), (45, 14), (90, 32), (130, 12)], "#778", 2)
        image.save(png := io.BytesIO(), "PNG")
        return png.getvalue()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/captcha.png":
            self._send(self.server.office.captcha_png(), "image/png")
        else:
            self._page()

    def do_POST(self) -> None:
        office = self.server.office
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.path == "/budget":
            saved = form.get("budget", "").isdigit()
            office.budget = form["budget"] if saved else office.budget
            self._page(message="预算已更新" if saved else "请输入整数")
        else:
            self._page(dialog=office.ship(self.path.removeprefix("/orders/"), form))

    def _page(self, **extra: str) -> None:
        number = self.path.removeprefix("/orders/")
        page = PAGE.render(office=self.server.office, path=self.path, number=number, **extra)
        self._send(page.encode(), "text/html; charset=utf-8")

    def _send(self, body: bytes, kind: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
