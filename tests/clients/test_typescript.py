"""The TypeScript client, installed from its packed tarball, against a real service."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from handraise.agent_runtime.protocol.enrolled import save_enrollment
from tests.agents import revoke_at_claim
from tests.commands import picture
from tests.fakes.waiting import eventually
from tests.node import node
from tests.stories.payments import EXAMPLE, check_service

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "clients/typescript"
START = """
import * as handraise from "handraise-client";
const client = new handraise.Client();
const say = (value) => console.log(JSON.stringify(value));
const failure = (work) => work.then(() => "no error", (error) => `${error.name} ${error.code ?? ""}`.trim());
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder, npm = tmp_path_factory.mktemp("project"), Path(node()).with_name("npm")
    subprocess.run([npm, "pack", "--silent", "--pack-destination", folder], cwd=SOURCE, check=True)
    (folder / "package.json").write_text('{"type": "module"}')
    install = [npm, "install", "--offline", "--no-audit", "--silent", *folder.glob("*.tgz")]
    subprocess.run(install, cwd=folder, check=True)
    return folder


@pytest.fixture
def agent(project, world):
    processes = []

    def start(script, url=None):
        env = os.environ | {"HANDRAISE_URL": url or world.url, "HANDRAISE_TOKEN": "order-bot-token"}
        command = [node(), "--input-type=module", "-e", script if "import " in script else START + script]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        processes.append(subprocess.Popen(command, cwd=project, env=env, text=True, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


def said(process):
    out, errors = process.communicate(timeout=90)
    assert process.returncode == 0, errors
    return [json.loads(line) for line in out.splitlines()]


def test_it_brings_no_other_package(project):
    assert [each.name for each in (project / "node_modules").glob("[!.]*")] == ["handraise-client"]


def test_the_manuals_program_runs_with_the_edit(world, agent):
    world.start()
    program = re.search(r"```ts\n(.*?)```", (ROOT / "docs/reference/typescript.md").read_text(), re.DOTALL)[1]
    process = agent(f"const refund = (args) => console.log(JSON.stringify(args));\n{program}")
    (request,) = world.open_requests()
    world.decide(request, args={"amount": 600})
    assert said(process) == [{"order": "8812", "amount": 600}]
    assert world.read(request)["claims"]["act"]["ok"] is True


def test_a_gate_runs_what_was_shown_once_and_never_after_a_no(world, agent):
    world.start()
    process = agent("""
        const pay = client.gate("pay", "Pay?", (args) => args.amount, (args) => ({ key: args.order }));
        const args = { order: "a", amount: 19.99 };
        const paying = pay(args);
        args.amount = 9999;
        say(await paying);
        say(await failure(pay({ order: "a", amount: 19.99 })));
        say(await pay({ order: "b", amount: 1 }).catch((error) => [error.name, error.message]));
    """)
    world.decide(world.open_requests()[0])
    world.decide(world.open_requests()[0], verdict="reject", feedback="Too soon")
    assert said(process) == [
        19.99,
        "AlreadyClaimed claimed",
        ["Declined", "This was rejected by mei. Feedback: Too soon"],
    ]


def test_the_agent_answers_questions_while_it_waits(world, agent):
    world.start()
    process = agent("""
        say(await failure(client.approve("pay", "Pay?", { on_question: true })));
        const on_question = async ({ text, by }) => {
          if (text === "Boom") throw new Error("private");
          return text === "Why?" ? `It is due, ${by}` : null;
        };
        say((await client.approve("pay", "Pay?", { on_question })).status);
    """)
    (request,) = world.open_requests()
    for text in ("Why?", "Thanks", "Boom"):
        world.call("POST", f"/v1/requests/{request['id']}/comments", "mei", {"text": text})

    def answers():
        return [each["text"] for each in world.read(request)["comments"] if each["from_agent"]]

    eventually(lambda: answers() == ["It is due, mei", "(The agent could not answer this.)"])
    world.decide(request)
    assert said(process) == ["Invalid invalid", "approved"] and request["request"]["on_question"] is True


def test_choose_ask_and_notify(world, agent):
    world.start()
    process = agent(f"""
        const screenshot = Buffer.from("{picture("red")}", "base64");
        say((await client.choose("way", "Which?", ["left", "right"], {{ screenshot }})).choice);
        const form = {{ type: "object", properties: {{ code: {{ type: "string", writeOnly: true }} }} }};
        const login = await client.ask("login", "The code?", form);
        say(login.values);
        say(await failure(login.claim(() => {{ throw new Error(`bad code ${{login.values.code}}`) }})));
        await client.notify("done", "Done");
    """)
    (choice,) = world.open_requests()
    assert choice["screenshot_url"]
    world.decide(choice, verdict="answer", choice="right")
    (login,) = world.open_requests()
    world.decide(login, verdict="answer", values={"code": "481516"})
    assert said(process) == ["right", {"code": "481516"}, "Error"]
    assert world.read(login)["claims"]["act"]["detail"] == "Error: bad code ••••"
    assert world.call("GET", "/v1/requests").json()["items"][0]["status"] == "noted"


def test_silence_is_no_yes_and_a_paused_request_can_still_be_answered(world, agent):
    world.start()
    process = agent("""
        const skipped = await client.approve("a", "Skip?", { timeout: 600, on_timeout: "skip" });
        say([skipped.ok, skipped.status, "args" in skipped, await failure(skipped.claim(() => say("ran")))]);
        const paused = await client.approve("a", "Pause?", { timeout: 600 }).catch((error) => error);
        const ticket = await client.ticket(paused.ticket.id);
        say([paused.name, ticket.status, await ticket.poll()]);
        say((await ticket.wait()).by);
    """)
    world.open_requests()
    world.advance(seconds=601)
    assert json.loads(process.stdout.readline()) == [False, "skipped", False, "Refused not_approved"]
    (request,) = world.open_requests()
    world.advance(seconds=601)
    assert json.loads(process.stdout.readline()) == ["Paused", "paused", None]
    world.decide(request)
    assert said(process) == [["mei"]]


@pytest.mark.parametrize(("fields", "status"), [("", "cancelled"), (', key: "k"', "pending")])
def test_an_abort_withdraws_what_nothing_could_rejoin(world, agent, fields, status):
    world.start()
    process = agent(f"""
        const abort = new AbortController();
        process.stdin.on("end", () => abort.abort()).resume();
        const asking = client.approve("a", "Go?", {{ signal: abort.signal {fields} }});
        say(await asking.catch((error) => error.name));
    """)
    (request,) = world.open_requests()
    assert said(process) == ["AbortError"]
    assert world.read(request)["status"] == status


def test_it_rides_through_an_outage_before_and_during_the_wait(world, agent):
    world.write()
    process = agent("""
        say(await failure(new handraise.Client({ patience: 0.2 }).approve("a", "Anyone?")));
        say((await client.approve("a", "Go?")).status);
    """)
    assert json.loads(process.stdout.readline()) == "Unavailable"
    (request,) = world.start().open_requests()
    world.stop()
    eventually(world.start().is_ready)
    world.decide(request)
    assert said(process) == ["approved"]


@pytest.mark.parametrize("is_held_back", [False, True])
def test_blocked_calls_share_one_connection_unless_a_proxy_prevents_it(world, agent, is_held_back):
    world.start()
    process = agent(f"""
        const seen = {{ waits: 0, polls: 0 }};
        const counting = new handraise.Client({{ fetch: (url, options) => {{
            seen.waits += url.endsWith("/v1/waits");
            seen.polls += /wait=[1-9]/.test(url);
            if ({json.dumps(is_held_back)} && url.endsWith("/v1/waits"))
                return new Response("", {{ status: 504 }});
            return fetch(url, options);
        }} }});
        const calls = Array.from({{ length: 60 }},
            (_, n) => counting.approve("refund", "Refund?", {{ args: {{ n }} }}));
        const decisions = await Promise.all(calls);
        say([decisions.every((each, n) => each.ok && each.args.n === n), seen.waits, seen.polls > 0]);
    """)
    eventually(lambda: len(world.call("GET", "/v1/requests?limit=100").json()["items"]) == 60)
    if is_held_back:
        eventually(lambda: len(world._server._context.waiters._following) == 60)
    for request in world.call("GET", "/v1/requests?limit=100").json()["items"]:
        world.decide(request)
    assert said(process) == [[True, 2, True] if is_held_back else [True, 1, False]]


def test_what_json_would_change_is_refused(world, agent):
    world.start()
    process = agent("""
        for (const amount of [NaN, 1n, new Date(), new Map(), [undefined]]) {
            say(await failure(client.approve("a", "Go?", { args: { amount } })));
        }
        say(await failure(client.approve("a", "Go?", { args: { amount: 1 }, editable: ["amount"] })));
    """)
    world.decide(world.open_requests()[0], args={"amount": 2**53 + 1})
    assert said(process) == ["Invalid invalid"] * 5 + ["Invalid inexact"]


def test_another_server_is_named_at_once(world, agent):
    process = agent('say(await failure(client.ticket("req_1")));', f"{world.start().url}/sign-in?")
    assert said(process) == ["Refused not_handraise"]


def test_code_that_forgets_to_check_ok_does_not_compile(project):
    (project / "use.ts").write_text("""
        import { Client } from "handraise-client";
        const decision = await new Client().approve("a", "Go?", { args: { amount: 1 }, risk: "low" });
        if (decision.ok) decision.args.amount.toFixed(2);
        if (decision) decision.args;
        await new Client().approve("a", "Go?", { risk: "tiny" });
    """)
    options = ["--noEmit", "--strict", "--module", "nodenext", "--target", "es2022", "use.ts"]
    compiler = SOURCE / "node_modules/typescript/bin/tsc"
    done = subprocess.run([node(), compiler, *options], cwd=project, capture_output=True, text=True)
    assert re.findall(r"^(\S+)\((\d+),", done.stdout, re.MULTILINE) == [("use.ts", "5"), ("use.ts", "6")]


def test_a_yes_that_is_taken_back_runs_nothing_and_a_run_resumes_with_the_no(world, agent, monkeypatch):
    revoke_at_claim(world.start(), monkeypatch)
    process = agent("""
        const pay = client.gate("pay", "Pay?", () => say("ran"), { checkpoint: 3 });
        const { name, decision } = await pay({}).catch((error) => error);
        say([name, decision.revokedBy, decision.summary]);
        say(await failure(decision.claim(() => say("ran"))));
        await decision.claim(() => say(decision.checkpoint), "resume");
    """)
    world.decide(world.open_requests()[0])
    summary = "mei took the approval back. Do not do this. Feedback: Wrong order"
    assert said(process) == [["Declined", "mei", summary], "Revoked revoked", 3]


@pytest.mark.parametrize(("own", "status"), [("", -15), ("process.on('SIGTERM', () => process.exit(3));", 3)])
def test_a_gate_whose_process_is_ended_withdraws_its_request(world, agent, own, status):
    world.start()
    process = agent(f"""{own}
        client.approve("deploy", "Deploy?", {{key: "k"}});
        const fields = {{on_question: () => say("waiting")}};
        await client.gate("refund", "Refund?", () => say("ran"), fields)({{}});""")
    kept, gated = sorted(world.open_requests(2), key=lambda each: each["request"]["action"])
    world.call("POST", f"/v1/requests/{gated['id']}/comments", "mei", {"text": "Still there?"})
    assert process.stdout.readline() == '"waiting"\n'
    process.terminate()
    assert process.wait(60) == status and process.stderr.read() == ""
    assert [world.read(each)["status"] for each in (kept, gated)] == ["pending", "cancelled"]


def test_the_payments_service_refunds_only_what_was_approved(world, project):
    (project / "service.ts").write_text((EXAMPLE / "service.ts").read_text())
    check_service(world, [node(), "--experimental-strip-types", "--no-warnings", "service.ts"], project)


def test_a_gate_runs_under_a_plan_and_gets_its_receipt(world, agent):
    world.start()
    process = agent("""
        const items = [5, 6].map((amount) => ({ action: "refund", title: "Refund?", args: { amount } }));
        const plan = await client.plan("Clean-up", items, { exclusive: true });
        for await (const decision of await client.findPlan(plan.id)) say(decision.ok);
        const refund = client.gate("refund", "Refund?", (args, { receipt }) => receipt, { task: plan.task });
        say(await refund({ amount: 5 }));
        for (const amount of [5, 6, 7]) say(await failure(refund({ amount })));
    """)
    first, second = world.open_requests(2)
    world.decide(second, verdict="reject")
    world.decide(first)
    assert said(process) == [True, False, world.read(first)["decision"]["receipt"], *["Declined"] * 3]


def test_a_proxys_refusal_is_no_outage(world, agent):
    world.start()
    script = """
    let uploads = 0;
    const proxy = async (url, options) => options.body?.length < 1000 ? fetch(url, options)
      : (uploads++, new Response("<h1>No</h1>", {status: JSON.parse(options.body).args.status}));
    const behind = new handraise.Client({fetch: proxy, patience: 2});
    await behind.submit({action: "a", title: "Small?"});
    for (const status of [413, 403])
      say(await failure(behind.submit({action: "a", title: "?", args: {status, text: "x".repeat(2000)}})));
    say(uploads);
    """
    large, forbidden, uploads = said(agent(script))
    assert (large.split()[1], forbidden, uploads) == ("too_large", "Refused not_handraise", 2)


def test_a_request_joins_the_active_span(world, agent):
    world.start()
    modules = ROOT / ".tools/npm/node_modules/@opentelemetry"
    script = f"""
    const require = process.getBuiltinModule("module").createRequire("{modules}/");
    const provider = new (require("@opentelemetry/sdk-trace-node").NodeTracerProvider)();
    provider.register();
    await provider.getTracer("agent").startActiveSpan("run", async (span) => {{
      say([(await client.submit({{action: "a", title: "?"}})).id, span.spanContext()]);
    }});
    """
    ((request, span),) = said(agent(script))
    assert world.case(request).request.traceparent == f"00-{span['traceId']}-{span['spanId']}-01"


def test_the_enrolled_token_goes_to_its_own_service_alone(agent, tmp_path, monkeypatch):
    monkeypatch.setenv("HANDRAISE_ENROLLMENT", str(tmp_path / "enrollment.json"))
    save_enrollment("http://127.0.0.1:1", "enrolled")
    process = agent(
        """
        const fetch = async (url, { headers }) => {
          say([new URL(url).port, new Headers(headers).get("authorization")]);
          return Response.json({});
        };
        const tell = async (settings) => new handraise.Client({ fetch, ...settings }).notify("a", "A");
        await failure(tell({ url: "http://127.0.0.1:1" }));
        delete process.env.HANDRAISE_TOKEN;
        say(await failure(tell()));
        await failure(tell({ url: "http://127.0.0.1:1/" }));
        delete process.env.HANDRAISE_URL;
        await failure(tell());
    """,
        "http://127.0.0.1:2",
    )
    given, elsewhere, *enrolled = said(process)
    assert given == ["1", "Bearer order-bot-token"] and "invalid" in elsewhere
    assert enrolled == [["1", "Bearer enrolled"]] * 2
