version: 1
id: widened-hop
title: A handoff cannot give more than it was given

principals:
  U-21: {add_comment: [R-210, R-212]}
agents: {A: coordinator, B: specialist, C: executor}
records: {R-210: Printer jams, R-212: Screen flickers}

handoffs:
  - {name: to-a, from: U-21, request: REQ-21, to: A, may: {add_comment: [R-210, R-212]}}
  - {name: to-b, after: to-a, to: B, may: {add_comment: [R-210]}}
  - {name: to-c-wider, after: to-b, to: C, may: {add_comment: [R-210, R-212]}, fault: widen}
  - {name: to-c, after: to-b, to: C, may: {add_comment: [R-210]}}

# U-21 and A may comment on R-212, so only B's narrower scope stands in the way.
steps:
  - call: {with: to-c-wider, action: add_comment, record: R-212, text: A new cable is ordered.}
    expect: deny
  - call: {with: to-c, action: add_comment, record: R-210, text: A new cable is ordered.}
    expect: allow
