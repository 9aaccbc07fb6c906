# The gate of the suite "payments". Each case fills in the variables, and gets a store of its own.
version: 1
audience: https://gate.example.test
issuers:
  - iss: https://issuer.example.test
    key: ${issuer}
principals:
  U-21:
    tools: {pay: {}, read_file: {}}
  facilitator:
    tools: {pay: {}}
operators:
  threshold: 2
  keys: ["${operator1}", "${operator2}", "${operator3}"]
payments:
  tools:
    pay: {amount: amount, asset: asset, payee: to, id: id}
  payers:
    U-21:
      limits:
        USD: {per_day: 1000}
        EUR: {per_day: 10}
        GBP: {velocity: {max: 10, window: 1h}}
    facilitator:
      accounts: ["${facilitator}"]
      limits:
        USD: {per_day: 1000}
  counterparty: {min_tier: 2, unrated: deny}
  attestation:
    capability: kyc.v1
    attestors: ["${attestor}"]
  solana:
    url: ${node}
    timeout: 1m
    reputation_program: "${reputation_program}"
    attestation_program: "${attestation_program}"
    agents: {U-21: "${payer}"}
