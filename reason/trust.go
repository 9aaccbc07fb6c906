package reason

// TrustInsufficient means that the tool's provider, or an agent in the chain,
// has not reached the trust level that the policy requires of it.
const TrustInsufficient Reason = "trust_insufficient"
