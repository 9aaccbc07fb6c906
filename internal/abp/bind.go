package abp

import (
	"slices"
	"time"

	"github.com/remit/remit/internal/abp/wire"
)

// Observations are what a host has seen of the bound tools. What is absent is
// not checked, and the evidence says so.
type Observations struct {
	Now         *time.Time
	MaxAgeMS    *int64
	Descriptors map[string]string // digests, by logical operation
}

// Bind checks that a valid deployment belongs to a valid blueprint (section 10).
// It returns the checks that it made, and those for which it lacked observations.
func Bind(blueprint, deployment wire.Object, seen Observations) (checked, skipped []string, err error) {
	release := wire.Get[wire.Object](deployment, "blueprint_release")
	if release["content_digest"] != blueprint["content_digest"] {
		return nil, nil, wire.DeploymentDigestMismatch.At("blueprint_release", "content_digest").
			Hintf("the deployment is bound to another release; this blueprint's digest is %s", blueprint["content_digest"])
	}
	for _, name := range []string{"blueprint_id", "release_number"} {
		if release[name] != blueprint[name] {
			return nil, nil, wire.BindingIncomplete.At("blueprint_release", name).Hintf("the blueprint's is %v", blueprint[name])
		}
	}
	b := binder{blueprint, deployment, seen}
	for _, check := range []func(tool any) error{b.declared, b.recoverable, b.fresh, b.unchanged} {
		for i, tool := range wire.Get[wire.Array](deployment, "tool_bindings") {
			if err := check(tool); err != nil {
				return nil, nil, wire.Under(err, "tool_bindings", i)
			}
		}
	}
	checked = []string{"release_binding", "binding_completeness", "effect_recovery"}
	record := func(name string, made bool) {
		if made {
			checked = append(checked, name)
		} else {
			skipped = append(skipped, name)
		}
	}
	record("binding_staleness", seen.Now != nil && seen.MaxAgeMS != nil)
	record("binding_descriptors", !slices.ContainsFunc(Column(deployment, "tool_bindings", "logical_operation"),
		func(operation string) bool { return seen.Descriptors[operation] == "" }))
	return checked, skipped, nil
}

// Release returns the blueprint_release member that binds a deployment to a blueprint.
func Release(blueprint wire.Object) wire.Object {
	return wire.Object{"blueprint_id": blueprint["blueprint_id"], "release_number": blueprint["release_number"], "content_digest": Blueprint.Digest(blueprint)}
}

// Declarations returns the capability and the effect intent, either or both, that declare an operation.
func Declarations(blueprint wire.Object, operation string) (found []wire.Object) {
	for _, list := range [][2]string{{"capability_requirements", "operation_family"}, {"effect_intents", "logical_operation"}} {
		if i := slices.Index(Column(blueprint, list[0], list[1]), operation); i >= 0 {
			found = append(found, blueprint[list[0]].(wire.Array)[i].(wire.Object))
		}
	}
	return found
}

type binder struct {
	blueprint, deployment wire.Object
	seen                  Observations
}

func operationOf(tool any) string { return wire.Get[string](tool, "logical_operation") }

func (b binder) declared(tool any) error {
	if Declarations(b.blueprint, operationOf(tool)) == nil {
		return wire.BindingIncomplete.At().Hintf("the blueprint declares no operation %q", operationOf(tool))
	}
	return nil
}

func (b binder) recoverable(tool any) error {
	mutates := slices.ContainsFunc(Declarations(b.blueprint, operationOf(tool)), func(d wire.Object) bool { return d["operation_kind"] == "mutation" })
	if mutates && wire.Get[string](b.deployment, "effect_owner", "idempotency", "recovery") == "none" {
		return wire.NoAuthoritativeRecovery.At().Hintf("this is a mutation, so effect_owner.idempotency.recovery must be authoritative")
	}
	return nil
}

func (b binder) fresh(tool any) error {
	if b.seen.Now == nil {
		return nil
	}
	attested, _ := wire.ParseTime(wire.Get[string](tool, "attested_at"))
	if age := b.seen.Now.UnixMilli() - attested.UnixMilli(); age < 0 || b.seen.MaxAgeMS != nil && age > *b.seen.MaxAgeMS {
		return wire.BindingAttestationStale.At("attested_at")
	}
	return nil
}

func (b binder) unchanged(tool any) error {
	if observed, ok := b.seen.Descriptors[operationOf(tool)]; ok && observed != wire.Get[string](tool, "descriptor_digest") {
		return wire.BindingDescriptorMismatch.At("descriptor_digest")
	}
	return nil
}
