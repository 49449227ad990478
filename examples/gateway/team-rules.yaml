# Rules for the servers of servers.json. Put them in handraise.yaml.
rules:
  - name: queries
    when: action == "mcp.db.execute_sql" && sql(args.sql).reads_only
    autonomy: allow
  - name: no-whole-tables
    when: action == "mcp.db.execute_sql" && sql(args.sql).unbounded
    autonomy: deny
  - name: no-moving
    # No arguments could get past this, so the agent is not even shown the tool.
    when: action == "mcp.files.move_file"
    autonomy: deny
  - name: looking
    when: (action.startsWith("mcp.files.") || action.startsWith("mcp.db.")) && signals.readOnlyHint
    autonomy: allow
  - name: changing
    when: action.startsWith("mcp.files.") || action.startsWith("mcp.db.")
    steps: [{to: [finance]}]
