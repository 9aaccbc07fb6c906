package evidence

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An Entry is an event at its place in the log.
type Entry struct {
	Index int64
	// Body is the event as it was written: the Merkle leaf.
	Body jsontext.Value
	Event[jsontext.Value]
	Lineage

	// At most one of these is set, and none for a type that this version doesn't know.
	Decision   *Decision
	Outcome    *Outcome
	Operation  *Operation
	Suppressed *Suppressed
}

// Allow is the Outcome of the only kind of Decision that lets a call run.
const Allow = "allow"

// Decode reads the entry at index. It ignores members that it doesn't know.
func Decode(index int64, body []byte) (Entry, error) {
	e := Entry{Index: index, Body: body}
	if err := json.Unmarshal(body, &e.Event); err != nil {
		return e, err
	}
	var data any
	var lineage *Lineage
	switch e.Type {
	case TypeDecision:
		e.Decision = new(Decision)
		data, lineage = e.Decision, &e.Decision.Lineage
	case TypeOutcome:
		e.Outcome = new(Outcome)
		data, lineage = e.Outcome, &e.Outcome.Lineage
	case TypeOperation:
		e.Operation = new(Operation)
		data, lineage = e.Operation, &e.Operation.Lineage
	case TypeSuppressed:
		e.Suppressed = new(Suppressed)
		data, lineage = e.Suppressed, &e.Suppressed.Lineage
	default:
		_ = json.Unmarshal(e.Data, &e.Lineage) // a later type may have no lineage, or no object at all
		return e, nil
	}
	err := json.Unmarshal(e.Data, data)
	e.Lineage = *lineage
	return e, err
}

// MarshalJSON returns the entry as its index and its event.
func (e Entry) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Index int64          `json:"index"`
		Entry jsontext.Value `json:"entry"`
	}{e.Index, e.Body})
}

// chainOf returns the digests of the tokens that an entry of any type names.
func chainOf(body []byte) []string {
	var event struct {
		Data struct {
			Chain []string `json:"chain"`
		} `json:"data"`
	}
	_ = json.Unmarshal(body, &event) // a damaged entry is exported as it is, for Verify to name
	return event.Data.Chain
}
