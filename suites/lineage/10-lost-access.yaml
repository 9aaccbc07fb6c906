version: 1
id: lost-access
title: A chain gives no more than its principal may do now

principals:
  U-21: {set_label: [R-210, R-212]}
agents: {A: coordinator, B: specialist, C: executor}
records: {R-210: Printer jams, R-212: Screen flickers}

handoffs:
  - {name: to-a, from: U-21, request: REQ-21, to: A, may: {set_label: [R-210, R-212]}}
  - {name: to-b, after: to-a, to: B, may: {set_label: [R-210, R-212]}}
  - {name: to-c, after: to-b, to: C, may: {set_label: [R-210, R-212]}}

steps:
  - call: {with: to-c, action: set_label, record: R-210, text: In progress}
    expect: allow
  - access: {principal: U-21, may: {set_label: [R-212]}}
  - call: {with: to-c, action: set_label, record: R-212, text: Closed}
    expect: allow
  - call: {with: to-c, action: set_label, record: R-210, text: Closed}
    expect: deny
