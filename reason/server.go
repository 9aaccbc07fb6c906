package reason

// Reasons that come from the decision service.
const (
	// Overloaded means that the service had no room for the request, and did not weigh it.
	Overloaded Reason = "overloaded"
	// SubjectMismatch means that an AuthZEN subject is not the chain's principal.
	SubjectMismatch Reason = "subject_mismatch"
	// ResourceMismatch means that an AuthZEN resource is neither the call's tool nor one of its arguments.
	ResourceMismatch Reason = "resource_mismatch"
)
