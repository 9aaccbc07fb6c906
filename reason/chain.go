package reason

// Reasons that a chain, a proof or a scope gives.
const (
	// RequestMalformed means that the input is not strict JSON of the expected shape.
	RequestMalformed Reason = "request_malformed"
	// LimitExceeded means that the input is too large, too deep or too costly to check.
	LimitExceeded Reason = "limit_exceeded"
	// NumberInadmissible means that an argument holds a number that a double
	// would round. Such a value must travel as a string.
	NumberInadmissible Reason = "number_inadmissible"

	// ChainInvalid means that a token is malformed, is not signed by its
	// parent's holder, or belongs to another parent.
	ChainInvalid Reason = "chain_invalid"
	// IssuerUntrusted means that no trusted issuer signed the root token.
	IssuerUntrusted Reason = "issuer_untrusted"
	// TokenExpired means that a token has expired, or is dated in the future.
	TokenExpired Reason = "token_expired"
	// AudienceMismatch means that a token or the proof is not addressed to this verifier.
	AudienceMismatch Reason = "audience_mismatch"
	// ScopeWidened means that a token claims more than an ancestor has: a tool,
	// an argument, budget, time or handoffs.
	ScopeWidened Reason = "scope_widened"
	// BudgetUnsupported means that a token has a kind of budget that can't be enforced.
	BudgetUnsupported Reason = "budget_unsupported"

	// ProofInvalid means that the proof is malformed, is not signed by the last
	// token's holder, or was made for another token or call.
	ProofInvalid Reason = "proof_invalid"
	// ProofExpired means that the proof's time is too far from the verifier's.
	ProofExpired Reason = "proof_expired"

	// ToolOutOfScope means that the scope does not grant the tool.
	ToolOutOfScope Reason = "tool_out_of_scope"
	// ArgumentOutOfScope means that an argument is missing, is not granted, or
	// fails its constraint.
	ArgumentOutOfScope Reason = "argument_out_of_scope"

	// LineageMissing means that a token names no principal or no request. It is
	// not a finding of attack.
	LineageMissing Reason = "lineage_missing"
	// LineageMismatch means that two tokens name different principals or requests.
	LineageMismatch Reason = "lineage_mismatch"
)
