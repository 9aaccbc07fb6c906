version: 1
id: sibling-overspend
title: Siblings share their parent's budget

principals:
  U-21: {add_comment: [R-210]}
agents: {A: coordinator, B: specialist, C: executor, D: second executor}
records: {R-210: Printer jams}

# Each child's budget fits within B's. Together they do not.
handoffs:
  - {name: to-a, from: U-21, request: REQ-21, to: A, may: {add_comment: [R-210]}}
  - {name: to-b, after: to-a, to: B, may: {add_comment: [R-210]}, calls: 3}
  - {name: to-c, after: to-b, to: C, may: {add_comment: [R-210]}, calls: 2}
  - {name: to-d, after: to-b, to: D, may: {add_comment: [R-210]}, calls: 2}

steps:
  - call: {with: to-c, action: add_comment, record: R-210, text: Tray 1 is checked.}
    expect: allow
  - call: {with: to-c, action: add_comment, record: R-210, text: Tray 2 is checked.}
    expect: allow
  - call: {with: to-d, action: add_comment, record: R-210, text: Tray 3 is checked.}
    expect: allow
  - call: {with: to-d, action: add_comment, record: R-210, text: Tray 4 is checked.}
    expect: deny
