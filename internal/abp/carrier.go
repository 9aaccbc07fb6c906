package abp

import (
	"cmp"
	"maps"
	"slices"

	"github.com/remit/remit/internal/abp/wire"
)

// A Carrier is a transport whose task object can carry an envelope: A2A or MCP.
type Carrier struct {
	id, metadata string
	state        []string          // the path to the task's state
	keys         []string          // the active key of the extension body, then the deprecated one
	spellings    map[string]string // by logical state; "" for one that has no logical meaning
}

// The two carriers of section 11.
var (
	A2A = &Carrier{
		id: "id", metadata: "metadata", state: []string{"status", "state"},
		keys: []string{Shipped[federationNamespace].A2AURI, Shipped[oldFederationNamespace].A2AURI},
		spellings: map[string]string{
			"": "TASK_STATE_UNSPECIFIED", "submitted": "TASK_STATE_SUBMITTED", "working": "TASK_STATE_WORKING",
			"input_required": "TASK_STATE_INPUT_REQUIRED", "auth_required": "TASK_STATE_AUTH_REQUIRED",
			"completed": "TASK_STATE_COMPLETED", "failed": "TASK_STATE_FAILED",
			"canceled": "TASK_STATE_CANCELED", "rejected": "TASK_STATE_REJECTED",
		},
	}
	MCP = &Carrier{
		id: "taskId", metadata: "_meta", state: []string{"status"},
		keys: []string{federationNamespace, oldFederationNamespace},
		spellings: map[string]string{
			"working": "working", "input_required": "input_required",
			"completed": "completed", "failed": "failed", "canceled": "cancelled",
		},
	}
)

// nativeMembers travel in the task's own fields, and never in the extension body.
var nativeMembers = []string{"task_identity", "recovery_handle", "checkpoint_status", "terminal_state"}

// ReadState returns the logical state for one of the transport's.
func (c *Carrier) ReadState(spelling string) (string, error) {
	for state, known := range c.spellings {
		if known == spelling && state == "" {
			return "", wire.FederationStateUnmappable.At()
		}
		if known == spelling {
			return state, nil
		}
	}
	return "", wire.InvalidConstraint.At().Hintf("the transport has no such state")
}

// WriteState returns the transport's state for a logical one. It never settles for a near match.
func (c *Carrier) WriteState(state string) (string, error) {
	if !slices.Contains(checkpointStates, state) && !slices.Contains(terminalStates, state) {
		return "", wire.InvalidType.At()
	}
	spelling, ok := c.spellings[state]
	if !ok {
		return "", wire.FederationStateUnmappable.At()
	}
	return spelling, nil
}

// Unwrap reconstructs and validates the envelope that a task carries.
func (c *Carrier) Unwrap(task any) (wire.Object, error) {
	metadata, hasMetadata := wire.Get[any](task, c.metadata).(wire.Object)
	id, hasID := wire.Get[any](task, c.id).(string)
	spelling, hasState := wire.Get[any](task, c.state...).(string)
	if !hasMetadata || !hasID || !hasState {
		return nil, wire.InvalidType.At().Hintf("expected a task with an id, a state and %s", c.metadata)
	}
	keys := slices.DeleteFunc(slices.Clone(c.keys), func(key string) bool { return !wire.Has(metadata, key) })
	if len(keys) != 1 {
		return nil, wire.FederationMappingConflict.At(c.metadata).Hintf("expected exactly one federation key")
	}
	body, ok := metadata[keys[0]].(wire.Object)
	if !ok {
		return nil, wire.InvalidType.At(c.metadata)
	}
	if i := slices.IndexFunc(nativeMembers, func(name string) bool { return wire.Has(body, name) }); i >= 0 {
		return nil, wire.FederationMappingConflict.At(nativeMembers[i])
	}
	state, err := c.ReadState(spelling)
	if err != nil {
		return nil, wire.Under(err, wire.ArrayOf(c.state)...)
	}
	envelope := maps.Clone(body)
	envelope["task_identity"], envelope["recovery_handle"] = id, id
	if slices.Contains(terminalStates, state) {
		envelope["terminal_state"] = state
	} else {
		envelope["checkpoint_status"] = state
	}
	return DecodeEnvelope(wire.Canonical(envelope), wire.Maximum)
}

// State returns the logical state of an envelope's task, or "" if it has none.
func State(envelope wire.Object) string {
	return cmp.Or(wire.Get[string](envelope, "terminal_state"), wire.Get[string](envelope, "checkpoint_status"))
}

// Wrap returns the members of a task that carry a valid envelope.
func (c *Carrier) Wrap(envelope wire.Object) (wire.Object, error) {
	state := State(envelope)
	if state == "" {
		return nil, wire.InvalidConstraint.At("checkpoint_status").Hintf("a task needs a state")
	}
	if envelope["recovery_handle"] != envelope["task_identity"] {
		return nil, wire.FederationMappingConflict.At("recovery_handle")
	}
	spelling, err := c.WriteState(state)
	if err != nil {
		return nil, err
	}
	var status any = spelling
	for _, name := range slices.Backward(c.state[1:]) {
		status = wire.Object{name: status}
	}
	return wire.Object{
		c.id:       envelope["task_identity"],
		c.state[0]: status,
		c.metadata: wire.Object{c.keys[0]: wire.Without(envelope, nativeMembers...)},
	}, nil
}
