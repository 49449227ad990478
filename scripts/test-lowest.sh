#!/bin/sh
# Installs the lowest version that pyproject.toml allows of each direct dependency, and runs the main job on
# them: a request from an agent, its cards, a decision, and the agent going on. Arguments replace those tests.
set -eu
cd "$(dirname "$0")/.."
venv=.tools/lowest

uv venv --quiet --clear --python .venv/bin/python "$venv"
uv pip compile --quiet --python "$venv" --resolution lowest-direct --extra s3 pyproject.toml >"$venv/pins.txt"
uv pip install --quiet --python "$venv" --requirements "$venv/pins.txt" --editable . \
    aiohttp aiosmtpd hypothesis markdown-it-py playwright psutil pytest pytest-timeout pytest-xdist trustme
[ $# -gt 0 ] || set -- tests/stories/test_refund_in_slack.py tests/cli/test_commands.py tests/cli/agent/test_run.py \
    tests/routing/cel/test_condition.py tests/routing/oncall/test_calendar.py tests/store/blobs/test_storage.py \
    tests/agent_runtime/hooks/test_shell.py
exec "$venv/bin/pytest" "$@"
