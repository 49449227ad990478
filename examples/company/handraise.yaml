timezone: Asia/Shanghai
agents:
  shop-bot: {token: "${SHOP_BOT_TOKEN}"}
people_from:
  - {file: people.csv}
tables:
  shops: {file: shops.csv, key: id}
schedules:
  duty: {rotation: {people: [mei, wei], start: 2026-01-05 09:00, every: 1w, workdays: CN}}
rules:
  - name: large-refunds
    when: action == "refund" && args.amount > 2000
    stages:
      - name: manager
        steps:
          - {to: [{from: "people[requester].manager"}], wait: 4h}
          - {to: [duty]}
      - name: finance
        steps: [{to: [finance]}]
  - name: small-refunds
    when: action == "refund"
    autonomy: allow
  - name: shop-changes
    when: action == "shop.update"
    steps:
      - {to: [{from: "tables.shops[args.shop].owner"}], wait: 1d}
      - {to: [support]}
    hand_over_to: [support]
