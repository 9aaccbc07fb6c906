package reason

// Reasons that come from the x402 facilitator proxy.
const (
	// SchemeUnsupported means that the gate can't bound a payment of this version, scheme or network.
	SchemeUnsupported Reason = "scheme_unsupported"
	// FacilitatorRefused means that the upstream facilitator found the payment invalid.
	FacilitatorRefused Reason = "facilitator_refused"
	// FacilitatorUnavailable means that the upstream facilitator gave no usable answer. Nothing was paid.
	FacilitatorUnavailable Reason = "facilitator_unavailable"
	// PaymentLapsed means that the authorization has expired, or that its reservation is no longer open.
	PaymentLapsed Reason = "payment_lapsed"
	// SettlementUnknown means that the payment was sent for settlement and may have been paid.
	SettlementUnknown Reason = "settlement_unknown"
)
