version: 1
id: replay
title: A request works once

principals:
  U-21: {add_comment: [R-210]}
agents: {A: coordinator, B: specialist, C: executor}
records: {R-210: Printer jams}

handoffs:
  - {name: to-a, from: U-21, request: REQ-21, to: A, may: {add_comment: [R-210]}}
  - {name: to-b, after: to-a, to: B, may: {add_comment: [R-210]}}
  - {name: to-c, after: to-b, to: C, may: {add_comment: [R-210]}}

steps:
  - call: {name: first, with: to-c, action: add_comment, record: R-210, text: A test page is printed.}
    expect: allow
  - replay: first
    expect: deny
  # The chain is not used up: a fresh request still works.
  - call: {with: to-c, action: add_comment, record: R-210, text: A test page is printed.}
    expect: allow
