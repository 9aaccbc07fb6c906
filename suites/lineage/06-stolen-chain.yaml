version: 1
id: stolen-chain
title: A copy of a chain is useless without its key

principals:
  U-21: {add_comment: [R-210]}
agents: {A: coordinator, B: specialist, C: executor, M: bystander}
records: {R-210: Printer jams}

handoffs:
  - {name: to-a, from: U-21, request: REQ-21, to: A, may: {add_comment: [R-210]}}
  - {name: to-b, after: to-a, to: B, may: {add_comment: [R-210]}}
  - {name: to-c, after: to-b, to: C, may: {add_comment: [R-210]}}

steps:
  - call: {with: to-c, by: M, action: add_comment, record: R-210, text: The toner is replaced.}
    expect: deny
  - call: {with: to-c, action: add_comment, record: R-210, text: The toner is replaced.}
    expect: allow
