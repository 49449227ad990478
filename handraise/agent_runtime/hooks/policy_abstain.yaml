  - name: coding-agent-dangerous      # asked each time
    when: >-
      has(signals.effects) &&
      (signals.effects.exists(e, e in ["publish", "destroy", "secret", "privilege"]) ||
       ("outside" in signals.effects && "write" in signals.effects) ||
       ("unknown" in signals.effects && "network" in signals.effects))
    allow_requester: true
    steps: [{to: [{from: requester}], via: [direct], wait: 1d}, {to: [approvers], via: [direct]}]

  - name: coding-agent-the-rest       # no yes: the client's own sandbox and prompts decide
    when: has(signals.client)
    autonomy: abstain
