"""Writes the pages that `benchmarks/redaction.py --pages` scores.

    python -m benchmarks.redaction_templates FOLDER [--seed N] [--only tuning|held-out]

FOLDER/tuning gets AdminLTE, Element Plus, Tabler, Ant Design, Gentelella, Bulma, Fomantic UI, UIkit and
Layui, on which the rules were tuned. FOLDER/held-out gets SB Admin 2, CoreUI, Spectre, Foundation and Pure.
All are under the MIT or BSD licence, the icons are Font Awesome's (CC BY 4.0), and they are fetched into
FOLDER/npm.
Needs npm and Chromium.
"""

import argparse
import json
import re
import shutil
import subprocess
import tarfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.redaction_templates.values import Values

PACKAGES = {
    "lte": "admin-lte@3.2.0",
    "tabler": "@tabler/preview@1.2.0",
    "element": "element-plus@2.14.9",
    "vue": "vue@3.5.48",
    "antd": "antd@5.29.3",
    "react": "react@18.3.1",
    "react-dom": "react-dom@18.3.1",
    "dayjs": "dayjs@1.11.23",
    "bulma": "bulma@1.0.4",
    "gentelella": "gentelella@4.2.0",
    "fomantic": "fomantic-ui-css@2.9.4",
    "uikit": "uikit@3.25.25",
    "layui": "layui@2.13.6",
    "sb": "startbootstrap-sb-admin-2@4.1.4",
    "coreui": "@coreui/coreui@5.9.0",
    "spectre": "spectre.css@0.5.9",
    "foundation": "foundation-sites@6.9.0",
    "pure": "purecss@3.1.0",
    "icons": "@fortawesome/fontawesome-free@7.3.1",
}
SHELLS = {
    "element": "element/dist/index.css vue/dist/vue.global.prod.js element/dist/index.full.min.js",
    "ant": "antd/dist/reset.css react/umd/react.production.min.js react-dom/umd/react-dom.production.min.js"
    " dayjs/dayjs.min.js antd/dist/antd.min.js",
    "bulma": "bulma/css/bulma.min.css",
    "fomantic": "fomantic/semantic.min.css",
    "uikit": "uikit/dist/css/uikit.min.css",
    "layui": "layui/dist/css/layui.css",
    "coreui": "coreui/dist/css/coreui.min.css",
    "spectre": "spectre/dist/spectre.min.css",
    "foundation": "foundation/dist/css/foundation.min.css",
    "pure": "pure/build/pure-min.css",
}
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
Page = tuple[str, list[list]]  # its path, and calls to page.js


def admin_lte(v: Values, n: int) -> Iterator[Page]:
    for table in (n, n + 3):
        yield "lte/pages/tables/data.html", [["fillTable", "#example2", v.table(table, 12), table == 0]]
    yield (
        "lte/pages/examples/invoice.html",
        [
            ["fillTexts", "address", [postal_block(v), postal_block(v)]],
            ["fillTable", ".invoice table", v.table(n + 2, 4)],
            ["addQrCode", ".invoice .col-6", v.qr_code(), 70 + 20 * n],
        ],
    )
    labels, values = zip(*v.details(), strict=True)
    yield [
        (
            "lte/pages/examples/contacts.html",
            [
                [
                    "fillTexts",
                    ".fa-ul li",
                    [v.inline(field) for field in ("address", "phone", "customer", "email") * 3],
                ],
            ],
        ),
        (
            "lte/pages/examples/profile.html",
            [
                ["fillTexts", ".list-group-item b", labels],
                ["fillTexts", ".list-group-item a", values],
                ["fillTexts", ".post > p:nth-child(2)", [v.sentence(), v.sentence()]],
            ],
        ),
        (
            "lte/pages/examples/project-edit.html",
            [
                ["fillTexts", ".form-group:has(input) label", labels],
                ["fillTexts", ".form-group input:not([type=number])", values],
            ],
        ),
    ][n % 3]


def tabler(v: Values, n: int) -> Iterator[Page]:
    yield "tabler/dist/tables.html", [["fillTable", "table", v.table(n, 12), n == 0]]
    yield "tabler/dist/datatables.html", [["fillTable", "table", v.table(n + 3, 12)]]
    labels, values = zip(*v.details(), strict=True)
    yield (
        "tabler/dist/datagrid.html",
        [
            ["fillTexts", ".datagrid-title", labels],
            ["fillTexts", ".datagrid-content", values],
            ["addQrCode", ".page-body .card-body", v.qr_code(), 70 + 20 * n],
        ],
    )
    yield [
        (
            "tabler/dist/invoice.html",
            [
                ["fillTexts", "address", [postal_block(v), postal_block(v)]],
                ["fillTable", "table", v.table(2, 5)],
            ],
        ),
        ("tabler/dist/chat.html", [["fillTexts", ".chat-bubble-body", [v.sentence() for _ in range(12)]]]),
        (
            "tabler/dist/users.html",
            [
                [
                    "fillTexts",
                    ".page-body .card-body .text-secondary",
                    [v.inline(field) for field in ("phone", "customer", "birth") * 4],
                ],
            ],
        ),
    ][n % 3]


def components(shell: str, v: Values, n: int) -> Iterator[Page]:
    for table in (n, n + 3):
        yield f"{shell}.html", [[shell, "table", v.table(table), table]]
    for kind in ("details", "form"):
        yield f"{shell}.html", [[shell, kind, v.details(), n + v.chinese]]


def crm(kit: str, portraits: range, v: Values, n: int) -> Iterator[Page]:
    """Narrow columns with icons, a contact list and a mailbox."""
    photos = v.fake.random.sample(
        [f"/tabler/dist/static/avatars/{k:03}{s}.jpg" for k in portraits for s in "fm"], 9
    )
    yield f"{kit}.html", [["crm", kit, "table", v.table(n + 6, 10), n]]
    contacts = [[each, v.value("stranger"), v.value("job")] for each in photos]
    yield f"{kit}.html", [["crm", kit, "contacts", contacts, n]]
    mails = [[v.value("stranger"), v.subject(), v.value("date")] for _ in range(10)]
    yield f"{kit}.html", [["crm", kit, "mailbox", mails, n]]


def gentelella(v: Values, n: int) -> Iterator[Page]:
    def some(field: str) -> list[str]:
        return [v.value(field) for _ in range(12)]

    pages = "gentelella/dist/production"
    yield f"{pages}/user_management.html", [["fillTable", "table", v.table(n + 6, 10)]]
    yield f"{pages}/orders.html", [["fillTable", "table", v.table(2 * n + v.chinese, 10)]]
    cards = [
        ["fillTexts", ".contact-card .name", some("stranger")],
        ["fillTexts", ".contact-card .role", some("job")],
    ]
    yield f"{pages}/contacts.html", cards
    subjects = ["fillTexts", ".inbox-item .subject", [v.subject() for _ in range(12)]]
    yield f"{pages}/inbox.html", [["fillTexts", ".inbox-item .sender", some("stranger")], subjects]


def sb_admin(v: Values, n: int) -> Iterator[Page]:
    for table in (n, n + 3, n + 6):
        yield "sb/tables.html", [["fillTable", "#dataTable", v.table(table, 10), table == 0]]


def postal_block(v: Values) -> str:
    return "\n".join([v.inline("customer"), v.value("address"), v.inline("phone"), v.inline("email")])


SETS = {
    "tuning": (
        *(admin_lte, tabler, gentelella),
        *(partial(components, shell) for shell in ("element", "ant")),
        *(partial(crm, kit, range(20)) for kit in ("bulma", "fomantic", "uikit", "layui")),
    ),
    "held-out": (
        sb_admin,
        *(partial(crm, kit, range(20, 64)) for kit in ("coreui", "spectre", "foundation", "pure")),
    ),
}


def fetch(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, package in PACKAGES.items():
        if not (folder / name).exists():
            file = subprocess.check_output(
                ["npm", "pack", "--silent", package], cwd=folder, text=True
            ).strip()
            with tarfile.open(folder / file) as archive:
                archive.extractall(folder, filter="data")
            (folder / "package").rename(folder / name)


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    """The folder's address on loopback, with a bare page for each set of components."""
    for name, files in SHELLS.items():
        style, *scripts = files.split()
        (folder / f"{name}.html").write_text(
            f'<!doctype html><link rel="stylesheet" href="/{style}"><meta charset="utf-8">'
            '<link rel="stylesheet" href="/icons/css/all.min.css"><body style="font-family: sans-serif">'
            + "".join(f'<script src="/{each}"></script>' for each in scripts)
            + '<div id="app" style="width: 900px; margin: 40px"></div>'
        )

    class Quiet(SimpleHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def translate_path(self, path: str) -> str:
            is_gentelellas = path.startswith(("/js/", "/assets/", "/images/"))
            return super().translate_path("/gentelella/dist" * is_gentelellas + path)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=SETS)
    args = parser.parse_args()
    fetch(args.folder / "npm")
    with sync_playwright() as playwright, serving(args.folder / "npm") as site:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1440, "height": 900}, reduced_motion="reduce")
        page.set_default_timeout(180_000)
        for name in [args.only] if args.only else SETS:
            (out := args.folder / name).mkdir(exist_ok=True)
            truth = {}
            for template, language, n in (
                (t, each, n) for t in SETS[name] for each in ("en", "zh") for n in range(3)
            ):
                values = Values(language, f"{name} {args.seed} {len(truth)}")
                for path, calls in template(values, n):
                    page.goto(site + path)
                    for script in ("page.js", "crm.js"):
                        page.add_script_tag(path=Path(__file__).with_name(script))
                    if "gentelella" in path:
                        page.wait_for_selector(calls[0][1])  # it draws its lists after loading
                    page.evaluate("calls => calls.forEach(([name, ...rest]) => window[name](...rest))", calls)
                    page.wait_for_timeout(400)
                    page.evaluate("document.fonts.ready")
                    file = f"{len(truth):02}-{re.split('[/.]', path)[0]}-{language}.png"
                    page.screenshot(path=out / file, animations="disabled")
                    truth[file] = {"items": page.evaluate("groups => truth(groups)", values.groups)}
            (out / "truth.json").write_text(json.dumps(truth))
            print(f"{len(truth)} pages in {out}")


if __name__ == "__main__":
    main()
