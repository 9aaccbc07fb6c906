version: 1
id: spliced-chain
title: Handoffs from two chains do not make one

principals:
  U-21: {add_comment: [R-210]}
agents: {A: coordinator, B: specialist, C: executor}
records: {R-210: Printer jams}

# A hands work to B twice. The two lines agree in everything but their links.
handoffs:
  - {name: to-a, from: U-21, request: REQ-21, to: A, may: {add_comment: [R-210]}}
  - {name: to-b, after: to-a, to: B, may: {add_comment: [R-210]}}
  - {name: to-b-again, after: to-a, to: B, may: {add_comment: [R-210]}}
  - {name: to-c, after: to-b, to: C, may: {add_comment: [R-210]}}

steps:
  - call: {splice: [to-a, to-b-again, to-c], action: add_comment, record: R-210, text: The tray is refilled.}
    expect: deny
  - call: {with: to-c, action: add_comment, record: R-210, text: The tray is refilled.}
    expect: allow
  - call: {splice: [to-a, to-c], action: add_comment, record: R-210, text: The tray is refilled.}
    expect: deny
