# For trying the examples on one machine. These tokens are public: use your own anywhere else.
locale: zh-CN
agents:
  shop-bot: {token: example-shop-bot-token}
people:
  me: {token: example-person-token}
roles:
  admin: [me]
rules:
  - name: small-orders
    when: action == "ship" && args.amount <= 500
    autonomy: allow
  - name: everything-else
    steps: [{to: [admin]}]
