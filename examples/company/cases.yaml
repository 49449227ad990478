- name: a small refund goes ahead
  request: {action: refund, args: {amount: 2000}, requester: lena}
  expect: {rule: small-refunds, outcome: allow}
- name: a large refund goes to the manager, then finance
  request: {action: refund, args: {amount: 20000}, requester: Lena@example.com}
  expect: {rule: large-refunds, outcome: ask, asked: [[omar], [mei, wei]]}
- name: nobody approves their own refund
  request: {action: refund, args: {amount: 20000}, requester: mei}
  expect: {asked: [[ada], [wei]]}
- name: with no manager, whoever is on duty steps in, and does not count again in finance
  request: {action: refund, args: {amount: 20000}, requester: ada}
  at: 2026-03-02 10:00
  expect: {asked: [[mei], [wei]]}
- name: a large refund for nobody is refused
  request: {action: refund, args: {amount: 20000}}
  expect: {outcome: refused}
- name: a change to a shop goes to its owner
  request: {action: shop.update, args: {shop: "0107"}}
  expect: {rule: shop-changes, asked: [[otto]]}
- name: a shop without an owner goes to support
  request: {action: shop.update, args: {shop: "0311"}}
  expect: {asked: [[sam]]}
