# For trying the example on one machine. These tokens are public: use your own anywhere else.
agents:
  invoice-bot: {token: example-invoice-bot-token}
people:
  me: {token: example-person-token}
roles:
  admin: [me]
rules:
  - name: small-invoices
    when: action == "pay" && args.amount <= 500.0
    autonomy: allow
  - name: everything-else
    steps: [{to: [admin]}]
