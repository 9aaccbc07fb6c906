package reason

// Refusals by the payment rules. The numbers are the deny codes of AgentTrust's
// PolicyVault program, which decisions carry beside the reason.
const (
	// Paused (1): an operator has stopped everything, the principal or an agent in the chain.
	Paused Reason = "paused"
	// PaymentLimitExceeded (2): the amount is above the payer's limit for one payment.
	PaymentLimitExceeded Reason = "payment_limit_exceeded"
	// DailyLimitExceeded (3): the payment would pass the payer's limit for the UTC day.
	DailyLimitExceeded Reason = "daily_limit_exceeded"
	// WeeklyLimitExceeded (4): the payment would pass the payer's limit for the ISO week.
	WeeklyLimitExceeded Reason = "weekly_limit_exceeded"
	// VelocityExceeded (5): the payment would pass the cap of the payer's sliding window.
	VelocityExceeded Reason = "velocity_exceeded"
	// CounterpartyTierLow (6): the payee's tier is below the policy's minimum.
	CounterpartyTierLow Reason = "counterparty_tier_low"
	// CounterpartyRiskHigh (7): the payee's risk score is above the policy's maximum.
	CounterpartyRiskHigh Reason = "counterparty_risk_high"
	// CounterpartyConfidenceLow (8): the payee's rating is less certain than the policy asks.
	CounterpartyConfidenceLow Reason = "counterparty_confidence_low"
	// ReputationWrongOwner (9): a reputation account belongs to another program.
	ReputationWrongOwner Reason = "reputation_wrong_owner"
	// ReputationMalformed (10): a reputation account has the wrong size or version, or a value out of range.
	ReputationMalformed Reason = "reputation_malformed"
	// AttestationMissing (11): what stands in the attestation's place is about
	// another subject or capability, or is no attestation at all.
	AttestationMissing Reason = "attestation_missing"
	// AttestationExpired (12): the payee's attestation has expired.
	AttestationExpired Reason = "attestation_expired"
	// AttestationRevoked (13): an accepted attestor has revoked the payee's attestation.
	AttestationRevoked Reason = "attestation_revoked"
	// AttestorRejected (14): the payee is attested only by keys that the policy does not accept.
	AttestorRejected Reason = "attestor_rejected"
	// CounterpartyUnrated (15): the payee has no rating, and the policy refuses the unrated.
	CounterpartyUnrated Reason = "counterparty_unrated"

	// AttestationRequired: the payment is pending until an accepted attestor attests the payee.
	AttestationRequired Reason = "attestation_required"
	// PaymentInvalid: the amount, asset, payee or payment id is absent, ambiguous or malformed.
	PaymentInvalid Reason = "payment_invalid"
	// AssetNotSpendable: the policy gives the payer no limits for the asset.
	AssetNotSpendable Reason = "asset_not_spendable"
	// SelfPayment: the payer and the payee are one party.
	SelfPayment Reason = "self_payment"
	// FactsUnavailable: a source of ratings or attestations failed or is stale.
	FactsUnavailable Reason = "facts_unavailable"
)

// Refusals of an operator's motion to pause, resume or approve.
const (
	// ThresholdNotMet: too few distinct, eligible members have signed.
	ThresholdNotMet Reason = "threshold_not_met"
	// MotionInvalid: the motion is malformed, out of date, or meant for another store or pause.
	MotionInvalid Reason = "motion_invalid"
)
