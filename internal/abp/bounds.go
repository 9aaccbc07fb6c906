package abp

import (
	"cmp"
	"maps"
	"slices"

	"github.com/remit/remit/internal/abp/wire"
)

// The lattices of section 9, each in the protocol's order.
var (
	classifications = []string{"public", "internal", "confidential", "restricted"}
	disclosures     = []string{"none", "summary", "detail", "full"}
	authorities     = []string{"none", "local_policy", "external_authority_required"}
	approvals       = []string{"none", "human_required", "separated_human_required"}
	impacts         = []string{"ordinary", "money", "authority", "secret"}
	markers         = []string{"pci", "phi"}
)

// The two bounds whose values are objects.
const (
	costBound           = "max_cost"
	classificationBound = "classification_ceiling"
)

// A family says how the values of one bound are ordered.
type family struct {
	unit       string
	lattice    []string // only a protected bound has one
	obligation bool     // the later value is the narrower
}

var families = map[string]family{
	"max_attempts":          {unit: "count"},
	"max_concurrency":       {unit: "count"},
	"max_depth":             {unit: "count"},
	"max_descendants":       {unit: "count"},
	"max_fan_out":           {unit: "count"},
	"max_elapsed_ms":        {unit: "millisecond"},
	"max_tokens":            {unit: "token"},
	costBound:               {unit: "money"},
	classificationBound:     {unit: "ordinal", lattice: classifications},
	"disclosure_ceiling":    {unit: "ordinal", lattice: disclosures},
	"effect_impact_ceiling": {unit: "ordinal", lattice: impacts, obligation: true},
	"authority_trait":       {unit: "ordinal", lattice: authorities, obligation: true},
	"approval_trait":        {unit: "ordinal", lattice: approvals, obligation: true},
}

// IsBound reports whether name is one of the thirteen bounds.
func IsBound(name string) bool {
	_, ok := families[name]
	return ok
}

func operationalMembers() (members []member) {
	for _, name := range wire.Names(families) {
		if families[name].lattice == nil {
			members = append(members, member{name, boundRule(name), wire.MissingCeiling})
		}
	}
	return members
}

// protectedMembers is the grammar of an artifact, where a classification has no markers.
func protectedMembers() (members []member) {
	for _, name := range wire.Names(families) {
		if lattice := families[name].lattice; lattice != nil {
			members = append(members, need(name, enum(lattice...)))
		}
	}
	return members
}

func boundRule(name string) rule {
	switch lattice := families[name].lattice; {
	case name == costBound:
		return cost
	case name == classificationBound:
		return object(need("ordinal", enum(lattice...)), maybe("markers", array(enum(markers...), 0, 0)))
	case lattice != nil:
		return enum(lattice...)
	}
	return positive
}

// Bounds are valid bound values by name. They may be incomplete until they meet.
type Bounds wire.Object

// NewBounds checks the names and values of a bound map.
func NewBounds(v any) (Bounds, error) {
	if err := anyObject.validate(v); err != nil {
		return nil, err
	}
	bounds := maps.Clone(v.(wire.Object))
	if unknown := wire.Names(wire.Without(bounds, wire.Names(families)...)); len(unknown) > 0 {
		return nil, wire.Inside(wire.BoundUnknown.At(), unknown[0])
	}
	for _, name := range wire.Names(bounds) {
		if err := boundRule(name).validate(bounds[name]); err != nil {
			return nil, wire.BoundValueInvalid.At(name).Hintf("%v", err)
		}
	}
	if value, ok := bounds[classificationBound]; ok {
		bounds[classificationBound] = classification(wire.Get[string](value, "ordinal"), value)
	}
	return bounds, nil
}

// classification returns a level with the sorted union of the markers of sources.
func classification(ordinal string, sources ...any) wire.Object {
	union := wire.Array{}
	for _, marker := range markers {
		if slices.ContainsFunc(sources, func(s any) bool { return slices.Contains(wire.Get[wire.Array](s, "markers"), any(marker)) }) {
			union = append(union, marker)
		}
	}
	return wire.Object{"ordinal": ordinal, "markers": union}
}

// Bounds returns what a valid artifact declares. A blueprint has no say on
// disclosure. Its obligations are the strictest of its operations', and its
// classification the widest that it states anywhere.
func (k *Kind) Bounds(artifact wire.Object) Bounds {
	if k == Deployment {
		bounds := maps.Clone(artifact["host_bounds"].(wire.Object))
		bounds[classificationBound] = classification(bounds[classificationBound].(string))
		return bounds
	}
	last := func(lattice []string, name string) string {
		declared := []string{lattice[0], wire.Get[string](artifact, name), wire.Get[string](artifact, "output_contract", name)}
		for _, list := range []string{"capability_requirements", "effect_intents", "input_ports", "output_ports"} {
			declared = append(declared, Column(artifact, list, name)...)
		}
		return slices.MaxFunc(declared, func(a, b string) int { return slices.Index(lattice, a) - slices.Index(lattice, b) })
	}
	bounds := maps.Clone(artifact["ceilings"].(wire.Object))
	bounds[classificationBound] = classification(last(classifications, classificationBound))
	bounds["disclosure_ceiling"] = "full"
	bounds["effect_impact_ceiling"] = last(impacts, "impact_class")
	bounds["authority_trait"] = last(authorities, "authority_trait")
	bounds["approval_trait"] = last(approvals, "approval_trait")
	return bounds
}

// Meet returns the widest value of the named bound that widens neither a nor b.
func Meet(name string, a, b any) (any, error) {
	if wire.Get[string](a, "currency") != wire.Get[string](b, "currency") {
		return nil, wire.BoundUnitMismatch.At(name)
	}
	narrower := a
	if f := families[name]; f.width(b) < f.width(a) {
		narrower = b
	}
	if name == classificationBound {
		return classification(level(narrower), a, b), nil
	}
	return narrower, nil
}

// Widens reports whether a value of the named bound allows anything that limit does not.
func Widens(name string, value, limit any) bool {
	if wire.Is[string](value) && name == classificationBound { // as an artifact writes it
		value = classification(level(value))
	}
	met, err := Meet(name, value, limit)
	return err != nil || !wire.Equal(met, value)
}

func level(v any) string { return cmp.Or(wire.Get[string](v), wire.Get[string](v, "ordinal")) }

func (f family) width(v any) int64 {
	if f.lattice == nil {
		return cmp.Or(wire.Get[int64](v), wire.Get[int64](v, "amount"))
	}
	position := int64(slices.Index(f.lattice, level(v)))
	if f.obligation {
		return -position
	}
	return position
}

// Intersect meets what a blueprint requests with what a deployment and a host
// allow. It returns a clamp record for each bound that narrowed. A protected
// bound may narrow only if the host acknowledges that.
func Intersect(requested, deployment, host Bounds, acknowledge bool) (effective Bounds, clamps wire.Array, err error) {
	if effective, err = meetAll(requested, deployment, host); err != nil {
		return nil, nil, err
	}
	clamps = wire.Array{}
	for _, name := range wire.Names(families) {
		if wire.Equal(effective[name], requested[name]) {
			continue
		}
		protected, class, source := families[name].lattice != nil, "operational", "host"
		if protected {
			class = "protected"
		}
		explains := func(limits Bounds) bool {
			met, _ := Meet(name, requested[name], limits[name])
			return wire.Equal(met, effective[name])
		}
		if explains(deployment) && !explains(host) { // a tie goes to the live policy
			source = "deployment"
		}
		if protected && !acknowledge {
			return nil, nil, wire.ProtectedBoundClampDenied.At(name).Hintf("the %s narrows this protected bound from %s to %s",
				source, wire.Canonical(requested[name]), wire.Canonical(effective[name]))
		}
		clamps = append(clamps, wire.Object{
			"field": name, "class": class, "unit": families[name].unit, "source": source,
			"requested": requested[name], "effective": effective[name], "acknowledged": protected,
		})
	}
	return effective, clamps, nil
}

// checkTotal requires all thirteen bounds: the counts, then the cost, then those that are protected.
func (b Bounds) checkTotal() error {
	if b == nil {
		return wire.BoundSourceMissing.At()
	}
	absent := slices.DeleteFunc(wire.Names(families), func(name string) bool { return b[name] != nil })
	switch i := slices.IndexFunc(absent, func(name string) bool { return families[name].lattice == nil && name != costBound }); {
	case i >= 0:
		return wire.MissingCeiling.At(absent[i])
	case slices.Contains(absent, costBound):
		return wire.MissingCeiling.At(costBound)
	case len(absent) > 0:
		return wire.BoundSourceMissing.At(absent[0])
	}
	return nil
}

func meetAll(sources ...Bounds) (met Bounds, err error) {
	for _, source := range sources {
		if err := source.checkTotal(); err != nil {
			return nil, err
		}
	}
	met = maps.Clone(sources[0])
	for _, source := range sources[1:] {
		for _, name := range wire.Names(families) {
			if met[name], err = Meet(name, met[name], source[name]); err != nil {
				return nil, err
			}
		}
	}
	return met, nil
}
