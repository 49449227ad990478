"""The action: linted by actionlint, and its last step run with bash as a runner would."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from ruamel.yaml import YAML

from tests.agents import ROOT, output

FOLDER = ROOT / "clients/github-action"
ACTION = YAML(typ="safe").load(FOLDER / "action.yml")


def test_actionlint_passes_the_documented_workflow_and_the_steps(tmp_path):
    program = shutil.which("actionlint", path=f"{ROOT / '.tools/bin'}{os.pathsep}{os.environ['PATH']}")
    if program is None:
        pytest.skip("needs actionlint: run scripts/install-tool.sh actionlint")
    (workflows := tmp_path / ".github/workflows").mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copytree(FOLDER, tmp_path / "action")
    documented = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/guides/run.md").read_text(), re.DOTALL)[1]
    (workflows / "documented.yml").write_text(
        re.sub(r"\S+/clients/github-action@\S+", "./action", documented)
    )
    # actionlint reads an action's metadata but not its steps, so they are put into a workflow of their own.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    YAML(typ="safe").dump(
        {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}, workflows / "steps.yml"
    )
    linted = subprocess.run([program], cwd=tmp_path, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout + linted.stderr


@pytest.fixture
def step(world, tmp_path):
    world.start()
    (tmp_path / "handraise").symlink_to(Path(sys.prefix))
    last, processes = ACTION["runs"]["steps"][-1], []

    def start(**given):
        inputs = {name: each.get("default") for name, each in ACTION["inputs"].items()}
        inputs |= {"url": world.url, "token": "order-bot-token", "action": "deploy", **given}
        inputs["python-path"] = "/tool/Python/bin/python"
        variables = {name: inputs[re.search(r"puts\.(\S+)", each)[1]] for name, each in last["env"].items()}
        variables |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_RUN_ID": "7", "GITHUB_SHA": "12e45"}
        variables |= {"GITHUB_SERVER_URL": "https://github.test", "GITHUB_REPOSITORY": "shop/web"}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", last["run"]]
        processes.append(
            subprocess.Popen(
                command, env=os.environ | variables, cwd=tmp_path, stdout=subprocess.PIPE, text=True
            )
        )
        return processes[-1], world.open_requests()[0]

    yield start
    for process in processes:
        process.kill()


def test_inputs_stay_text_and_the_lines_run_after_a_yes(world, step):
    title = '--json "$(echo x)"?'
    process, request = step(title=title, run="echo one\nfalse\necho two", args="env=prod\r\n\nbuild=214\n")
    assert (request["request"]["title"], request["args"]["env"], request["args"]["build"]) == (
        title,
        "prod",
        214,
    )
    world.decide(request)
    assert output(process, status=1) == "one\n"


def test_a_cancelled_job_withdraws(world, step):
    process, request = step(title="Deploy?", run="echo ran")
    process.send_signal(signal.SIGINT)
    process.send_signal(signal.SIGTERM)  # as a runner does, if the first has not ended it
    assert (process.communicate(timeout=60)[0], world.read(request)["status"]) == ("", "cancelled")


@pytest.mark.parametrize("own", ["", "/the job/lib"])
def test_python_finds_its_library_and_the_lines_keep_the_jobs_path(world, step, monkeypatch, own):
    monkeypatch.setenv("LD_LIBRARY_PATH", own)
    process, request = step(title="Deploy?", run='echo "[$LD_LIBRARY_PATH]"')
    assert psutil.Process(process.pid).environ()["LD_LIBRARY_PATH"] == f"/tool/Python/lib:{own}".rstrip(":")
    world.decide(request)
    assert output(process) == f"[{own}]\n"


def test_the_install_step_gives_python_its_library(tmp_path):
    (python := tmp_path / "tool/bin/python").parent.mkdir(parents=True)
    python.write_text('#!/bin/sh\necho "$LD_LIBRARY_PATH"; exit 1')
    python.chmod(0o755)
    command, variables = ["bash", "-ec", ACTION["runs"]["steps"][1]["run"]], {"PYTHON": str(python)}
    assert (
        subprocess.run(command, env=variables, capture_output=True, text=True).stdout
        == f"{tmp_path}/tool/lib\n"
    )
