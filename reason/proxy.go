package reason

// Reasons that come from a proxy, before the gate weighs a call.
const (
	// MessageAmbiguous means that a server could read the message differently from the gate.
	MessageAmbiguous Reason = "message_ambiguous"
	// HeaderMismatch means that an HTTP header disagrees with the body that it mirrors.
	HeaderMismatch Reason = "header_mismatch"
	// ServerMismatch means that the tool's name is not one that this server's tools can have.
	ServerMismatch Reason = "server_mismatch"
	// ListingUnavailable means that tools are pinned, and the server did not list them.
	ListingUnavailable Reason = "listing_unavailable"
	// SignerUnavailable means that a signing proxy has no chain that it can sign with.
	SignerUnavailable Reason = "signer_unavailable"
)
