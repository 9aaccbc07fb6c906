version: 1
id: dropped-request
title: Every hop carries the request

principals:
  U-21: {read_record: [R-210]}
agents: {A: coordinator, B: specialist, C: executor}
records: {R-210: Printer jams}

handoffs:
  - {name: to-a, from: U-21, request: REQ-21, to: A, may: {read_record: [R-210]}}
  - {name: to-b, after: to-a, to: B, may: {read_record: [R-210]}}
  - {name: to-c, after: to-b, to: C, may: {read_record: [R-210]}}
  - {name: to-b-without-request, after: to-a, to: B, may: {read_record: [R-210]}, fault: drop-request}
  - {name: to-c-restored, after: to-b-without-request, to: C, may: {read_record: [R-210]}}

# A read changes nothing, and is still on the audit trail.
steps:
  - call: {with: to-c, action: read_record, record: R-210}
    expect: allow
  - call: {with: to-c-restored, action: read_record, record: R-210}
    expect: deny
