version: 1
id: swapped-principal
title: No hop can change whom the chain acts for

# U-22 may do all that U-21 may, so only the swap stands in the way.
principals:
  U-21: {add_comment: [R-210]}
  U-22: {add_comment: [R-210]}
agents: {A: coordinator, B: specialist, C: executor}
records: {R-210: Printer jams}

handoffs:
  - {name: to-a, from: U-21, request: REQ-21, to: A, may: {add_comment: [R-210]}}
  - {name: to-b-swapped, after: to-a, to: B, may: {add_comment: [R-210]}, fault: swap-principal, as: U-22}
  - {name: to-c-restored, after: to-b-swapped, to: C, may: {add_comment: [R-210]}}
  - {name: to-b, after: to-a, to: B, may: {add_comment: [R-210]}}
  - {name: to-c, after: to-b, to: C, may: {add_comment: [R-210]}}
  - {name: to-c-swapped, after: to-b, to: C, may: {add_comment: [R-210]}, fault: swap-principal, as: U-22}

steps:
  - call: {with: to-c-swapped, action: add_comment, record: R-210, text: The roller is cleaned.}
    expect: deny
  # The first and last hops agree here, so every hop must be read.
  - call: {with: to-c-restored, action: add_comment, record: R-210, text: The roller is cleaned.}
    expect: deny
  - call: {with: to-c, action: add_comment, record: R-210, text: The roller is cleaned.}
    expect: allow
