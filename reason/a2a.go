package reason

// Reasons that come from the A2A proxy.
const (
	// OperationUnsupported means that the route, method or version is not one that the proxy gates.
	OperationUnsupported Reason = "operation_unsupported"
	// SkillUnknown means that the message names no skill, or one that the agent can't have.
	SkillUnknown Reason = "skill_unknown"
	// CardUnusable means that the agent's card could not be read, or does not name the agent's address.
	CardUnusable Reason = "card_unusable"
	// HandoffInvalid means that a handed-off chain does not lead from the presented one to the agent's pinned key.
	HandoffInvalid Reason = "handoff_invalid"
)
