# Handraise. `handraise check` tests this file, and a running `serve` picks up each change.
# ${NAME} comes from the environment, or from .env beside this file.

# public_url: https://approvals.example.com   # needed for links in email
locale: en                                    # or zh-CN
timezone: UTC
metrics_token: ${METRICS_TOKEN}               # for Prometheus, at /metrics

agents:
  my-agent: {token: "${AGENT_TOKEN}"}

people:                                       # add an email or mobile, and chat accounts are found by it
  me: {token: "${MY_TOKEN}"}

roles:
  admin: [me]                                 # sees everything
  approvers: [me]

actions:                                      # how arguments read on a card
  refund: {amount: {label: Amount, unit: USD}}

# connectors:
#   slack: {bot_token: "${SLACK_BOT_TOKEN}", app_token: "${SLACK_APP_TOKEN}"}
#   feishu: {app_id: cli_xxx, app_secret: "${FEISHU_APP_SECRET}"}
#   email: {host: smtp.example.com, port: 587, security: starttls, from: bot@example.com}

rules:                                        # the first match wins
  - name: read-only                           # nothing can go wrong: go ahead
    when: action in ["search", "read"]
    autonomy: allow

  - name: reversible                          # go ahead and tell people; with undo_for they can undo it
    when: action in ["draft", "tag"]
    autonomy: notify
    steps: [{to: [approvers], via: [direct]}]

  - name: limited                             # go ahead within a bound and a budget, then ask
    when: action == "refund" && args.amount > 0 && args.amount <= 50
    autonomy: notify
    budget: {of: amount, limit: 2000, per: day}
    steps: [{to: [approvers], via: [direct]}]

  - name: mandatory                           # everything else waits for a person
    steps:
      - to: [approvers]
        via: [direct]                         # a private message, once there is a connector. A group: "slack:C0123456789"
