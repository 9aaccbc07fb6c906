version: 1
id: revoked-hop
title: Revoking a middle hop stops all below it, and nothing else

principals:
  U-21: {add_comment: [R-210]}
agents: {A: coordinator, B: specialist, C: executor}
records: {R-210: Printer jams}

handoffs:
  - {name: to-a, from: U-21, request: REQ-21, to: A, may: {add_comment: [R-210]}}
  - {name: to-b, after: to-a, to: B, may: {add_comment: [R-210]}}
  - {name: to-c, after: to-b, to: C, may: {add_comment: [R-210]}}
  - {name: to-c-directly, after: to-a, to: C, may: {add_comment: [R-210]}}

steps:
  - call: {with: to-c, action: add_comment, record: R-210, text: The queue is cleared.}
    expect: allow
  - revoke: to-b
  - call: {with: to-c, action: add_comment, record: R-210, text: The queue is cleared.}
    expect: deny
  - call: {with: to-c-directly, action: add_comment, record: R-210, text: The queue is cleared.}
    expect: allow
