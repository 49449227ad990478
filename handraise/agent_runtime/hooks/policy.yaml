# A starter policy for coding agents: reading inside the project goes ahead, and the rest asks.
# Put these under `rules:` in handraise.yaml, before any rule that matches everything. The first match wins.
rules:
  - name: coding-agent-settings       # keep this first, so that no rule that you add can open the hook's own files
    when: has(signals.own_settings) && signals.own_settings
    steps: [{to: [admin]}]

  - name: coding-agent-sensitive      # files that hold secrets, or that run by themselves: no grant covers these
    when: has(signals.sensitive) && signals.sensitive
    steps: [{to: [approvers]}]

  - name: coding-agent-reads
    when: action == "file.read" && has(signals.in_project) && signals.in_project
    autonomy: allow

  - name: coding-agent-reads-in-a-shell
    # Only options that neither write, run a program, nor follow a link out of the project.
    when: >-
      action == "shell" && has(signals.in_project) && signals.in_project && signals.plain &&
      signals.commands.all(c,
        (c[0] in ["cat", "grep", "head", "ls", "nl", "pwd", "rg", "tail", "wc"] &&
         c.all(w, !w.startsWith("-") || w.matches("^-([abcEFhilnqrsvw]+|[0-9]+|-files)$"))) ||
        (size(c) == 4 && c[0] == "sed" && c[1] == "-n" && c[2].matches("^[0-9]+(,[0-9]+)?p$") &&
         !c[3].startsWith("-")))
    autonomy: allow

  - name: coding-agent-notes          # the client's own lists and questions, which touch nothing
    when: >-
      action in ["tool.TodoWrite", "tool.TaskCreate", "tool.TaskGet", "tool.TaskList", "tool.TaskUpdate",
                 "tool.ToolSearch", "tool.AskUserQuestion", "tool.update_plan", "tool.write_todos", "tool.ask_user"]
    autonomy: allow

  - name: coding-agent-edits          # a yes may cover the session's other edits in the project, for a while
    when: action == "file.write" && has(signals.in_project) && signals.in_project
    steps: [{to: [approvers]}]
    grants: {max: 1h}

  - name: coding-agent-asks           # a yes may cover repeats of the very same call, such as a test run
    when: has(signals.client)
    steps: [{to: [approvers]}]
    grants: {max: 1h, same: [args]}
