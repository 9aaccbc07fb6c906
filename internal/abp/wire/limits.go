package wire

// Limits are the decoder's ceilings. Members and Items apply to each container.
type Limits struct {
	Bytes, Depth, Members, Items, Nodes, String, Key, NumberLexeme int
}

// Maximum holds the protocol's ceilings, which a host may only tighten.
var Maximum = Limits{
	Bytes: 5_000_000, Depth: 64, Members: 1_000, Items: 10_000,
	Nodes: 200_000, String: 100_000, Key: 1_000, NumberLexeme: 64,
}

func (l *Limits) byName() map[string]*int {
	return map[string]*int{
		"bytes": &l.Bytes, "depth": &l.Depth, "members": &l.Members, "items": &l.Items,
		"nodes": &l.Nodes, "string": &l.String, "key": &l.Key, "number_lexeme": &l.NumberLexeme,
	}
}

// NewLimits tightens Maximum by overrides, which is null or an object.
func NewLimits(overrides any) (Limits, error) {
	object, ok := overrides.(Object)
	if !ok && overrides != nil {
		return Limits{}, InvalidType.At("bounds")
	}
	limits := Maximum
	fields := limits.byName()
	for _, name := range Names(object) {
		value, isInteger := object[name].(int64)
		switch limit := fields[name]; {
		case limit == nil:
			return Limits{}, UnknownBound.At("bounds")
		case !isInteger:
			return Limits{}, InvalidType.At("bounds", name)
		case value < 1 || value > int64(*limit):
			return Limits{}, Ceiling(name).At("bounds", name)
		default:
			*limit = int(value)
		}
	}
	return limits, nil
}

// Value returns the limits under the protocol's names.
func (l Limits) Value() Object {
	object := Object{}
	for name, limit := range l.byName() {
		object[name] = int64(*limit)
	}
	return object
}
