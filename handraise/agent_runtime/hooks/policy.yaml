# A starter policy for coding agents. Put these under `rules:` in handraise.yaml, before any rule that matches
# everything. The first match wins. The developer is asked where the token says who that is (`handraise enroll`);
# with a plain agent token, the approvers are.
rules:
  - name: coding-agent-settings       # keep this first, so that no rule that you add can open the hook's own files
    when: has(signals.own_settings) && signals.own_settings
    steps: [{to: [admin], via: [direct]}]

  - name: coding-agent-relay          # the client's own prompts, questions, plans and "finished"
    when: has(signals.relay)
    allow_requester: true
    steps: [{to: [{from: requester}], via: [direct], wait: 1d}, {to: [approvers], via: [direct]}]

  - name: coding-agent-shared         # shared infrastructure, force pushes and releases need a second person
    when: "has(signals.shared) ? signals.shared : has(signals.client)"    # a hook before 0.3 does not say
    steps: [{to: [approvers], via: [direct]}]

  - name: coding-agent-reads
    when: has(signals.effects) && signals.effects == ["read"]
    autonomy: allow

  - name: coding-agent-local-work     # editing, building and testing: one yes for the whole run
    when: has(signals.effects) && signals.effects.all(e, e in ["read", "write", "run"])
    allow_requester: true
    steps: [{to: [{from: requester}], via: [direct], wait: 1d}, {to: [approvers], via: [direct]}]
    grants:
      max: 8h
      any_action: true
      warning:
        en: It lets the agent edit the project and run the project's code, with all of the developer's rights.
        zh-CN: 智能体将可以修改项目，并以开发者的全部权限运行项目中的代码。

  - name: coding-agent-downloads      # pages, packages and pull requests: one more yes for the whole run
    when: has(signals.effects) && signals.effects.all(e, e in ["read", "write", "run", "network"])
    allow_requester: true
    steps: [{to: [{from: requester}], via: [direct], wait: 1d}, {to: [approvers], via: [direct]}]
    grants:
      max: 8h
      any_action: true
      warning:
        en: It lets the agent fetch from any address, install packages, and run their code and the project's.
        zh-CN: 智能体将可以访问任意网址、安装软件包，并运行这些软件包和项目中的代码。

  - name: coding-agent-asks           # publishing, destroying, secrets, privilege, outside, unknown: each time
    when: has(signals.client)
    allow_requester: true
    steps: [{to: [{from: requester}], via: [direct], wait: 1d}, {to: [approvers], via: [direct]}]
