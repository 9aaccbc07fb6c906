version: 1
id: expiry
title: A handoff ends on time, and so does all below it

principals:
  U-21: {add_comment: [R-210]}
agents: {A: coordinator, B: specialist, C: executor}
records: {R-210: Printer jams}

handoffs:
  - {name: to-a, from: U-21, request: REQ-21, to: A, may: {add_comment: [R-210]}, lasts: 8h}
  - {name: to-b, after: to-a, to: B, may: {add_comment: [R-210]}, lasts: 10m}
  - {name: to-c, after: to-b, to: C, may: {add_comment: [R-210]}}
  - {name: to-c-directly, after: to-a, to: C, may: {add_comment: [R-210]}}

steps:
  - call: {with: to-c, action: add_comment, record: R-210, text: The driver is updated.}
    expect: allow
  - wait: 1h
  - call: {with: to-c-directly, action: add_comment, record: R-210, text: The driver is updated.}
    expect: allow
  - call: {with: to-c, action: add_comment, record: R-210, text: The driver is updated.}
    expect: deny
