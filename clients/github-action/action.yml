name: Handraise run
description: Ask people for a command, and on a yes run it once.

inputs:
  url: {description: The service's address., required: true}
  token: {description: "An agent's token, from a secret.", required: true}
  action: {description: "What rules match, such as deploy.", required: true}
  title: {description: What people read., required: true}
  run: {description: The lines to run with bash. People see them whole., required: true}
  args: {description: "More arguments for people and rules, one NAME=VALUE a line.", default: ""}
  reasoning: {description: Why., default: ""}
  risk: {description: "low, medium, high or critical.", default: high}
  requester: {description: "The person this is for, by their name in the config. They cannot approve it.", default: ""}
  timeout: {description: Seconds to wait for people. The default is the rule's., default: ""}
  working-directory: {description: Where the command runs., default: .}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with: {python-version: "3.12", update-environment: false}

    - name: Install handraise-client
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # Outside /opt/hostedtoolcache, as on a self-hosted runner or in a container, it cannot find libpython.
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -m venv "$RUNNER_TEMP/handraise"
        "$RUNNER_TEMP/handraise/bin/pip" install --quiet "$GITHUB_ACTION_PATH/../python"

    - name: Ask, then run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs arrive as variables, so that no text in them is read as a part of this script.
      env:
        INPUT_PYTHON: ${{ steps.python.outputs.python-path }}
        HANDRAISE_URL: ${{ inputs.url }}
        HANDRAISE_TOKEN: ${{ inputs.token }}
        INPUT_ACTION: ${{ inputs.action }}
        INPUT_TITLE: ${{ inputs.title }}
        INPUT_RUN: ${{ inputs.run }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_REASONING: ${{ inputs.reasoning }}
        INPUT_RISK: ${{ inputs.risk }}
        INPUT_REQUESTER: ${{ inputs.requester }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
      run: |
        options=(--risk "$INPUT_RISK" --reasoning "$INPUT_REASONING" --task "github-$GITHUB_RUN_ID")
        options+=(--arg "job=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID")
        options+=(--arg "commit=$GITHUB_REPOSITORY@$GITHUB_SHA")
        [ -z "$INPUT_REQUESTER" ] || options+=(--requester "$INPUT_REQUESTER")
        [ -z "$INPUT_TIMEOUT" ] || options+=(--timeout "$INPUT_TIMEOUT")
        while IFS=$' \t\r' read -r pair; do
          [ -z "$pair" ] || options+=(--arg "$pair")
        done <<< "$INPUT_ARGS"
        # The approved lines get the job's own library path back, and not this Python's.
        restore=(env -u LD_LIBRARY_PATH ${LD_LIBRARY_PATH:+"LD_LIBRARY_PATH=$LD_LIBRARY_PATH"})
        export LD_LIBRARY_PATH="${INPUT_PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        # With exec, the signal of a cancelled job reaches Handraise, which withdraws the request.
        exec "$RUNNER_TEMP/handraise/bin/handraise" run "${options[@]}" -- \
          "$INPUT_ACTION" "$INPUT_TITLE" "${restore[@]}" bash -eo pipefail -c "$INPUT_RUN"
