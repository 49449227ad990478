# Rules for Playwright's MCP server behind `handraise gateway browser`. Put them in handraise.yaml.
rules:
  - name: look
    when: >-
      action in ["mcp.browser.browser_snapshot", "mcp.browser.browser_wait_for", "mcp.browser.browser_close"]
      && !has(args.filename)
    autonomy: allow
  - name: open-the-shop
    # With the last slash, or shop.example.com.evil.test would match too.
    when: action == "mcp.browser.browser_navigate" && args.url.startsWith("https://shop.example.com/")
    autonomy: allow
  - name: no-scripts
    # A script can do all that a click can, and nobody reads one on a phone.
    when: action.startsWith("mcp.browser.browser_evaluate") || action.startsWith("mcp.browser.browser_run_code")
    autonomy: deny
  - name: turn-the-page
    # The page's own name for the element. `args.element` is only what the agent calls it.
    when: >-
      action == "mcp.browser.browser_click" && has(signals.role)
      && signals.role == "link" && signals.element == "Next page"
    autonomy: allow
  - name: act
    when: action.startsWith("mcp.browser.")
    steps: [{to: [finance]}]
