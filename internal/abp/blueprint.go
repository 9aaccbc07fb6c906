package abp

import (
	"slices"

	"github.com/remit/remit/internal/abp/schema"
	"github.com/remit/remit/internal/abp/wire"
)

// Blueprint is the portable description of an agent.
var Blueprint = &Kind{Name: "blueprint", DigestMember: "content_digest", domain: wire.BlueprintContent, grammar: object(
	need("blueprint_id", qualifiedName),
	need("capability_requirements", array(capability, 0, 64).unique(wire.InvalidCardinality, "operation_family")),
	need("ceilings", object(operationalMembers()...)),
	need("classification_ceiling", enum(classifications...)),
	need("effect_intents", array(effectIntent, 0, 64).unique(wire.InvalidCardinality, "logical_operation")),
	need("evaluation_assertions", array(anyObject.then(checkAssertion), 0, 128)),
	need("extensions", extensions),
	need("input_ports", ports),
	need("output_contract", object(need("port", text), need("classification_ceiling", enum(classifications...)))),
	need("output_ports", ports),
	need("producer", object(need("identity", identifier), need("created_at", timestamp), need("toolchain", text))),
	need("protocol_revision", positive),
	need("release_number", positive),
	need("required_core_fields", coreFields),
	need("triggers", array(enum("condition", "delegated", "evaluation", "manual", "schedule"), 1, 0).unique(wire.InvalidCardinality)),
	maybe("signatures", signatures),
	maybe("attestations", attestations),
	need("content_digest", digest),
).then(checkPortReferences)}

var (
	boundedSchema = rule{check: func(v any) error {
		_, err := schema.Compile(v)
		return err
	}}
	operationKind = enum("computation", "mutation", "read")
	capability    = object(
		need("operation_family", text),
		need("argument_schema", boundedSchema),
		need("result_schema", boundedSchema),
		need("operation_kind", operationKind),
		need("impact_class", enum(impacts...)),
		need("classification_ceiling", enum(classifications...)),
		need("approval_trait", enum(approvals...)),
		need("authority_trait", enum(authorities...)),
	)
	effectIntent = object(need("logical_operation", text), need("operation_kind", operationKind), need("impact_class", enum(impacts...)))
	ports        = array(object(
		need("name", text),
		need("schema", boundedSchema),
		need("classification_ceiling", enum(classifications...)),
		need("required", boolean),
	), 0, 64).unique(wire.InvalidCardinality, "name")
)

// assertions holds the kinds of evaluation assertion whose form the protocol
// publishes. Its grammar admits others, which are scanned and otherwise left to the host.
var assertions = map[string]rule{
	"output_schema": object(need("kind", text), need("port", text), need("schema", boundedSchema)),
	"deterministic_predicate": object(need("kind", text), need("predicate", rule{check: func(v any) error {
		return (&predicateCheck{declared: func(string) bool { return true }}).node(v)
	}})),
}

func checkAssertion(v any) error {
	if err := checkMember(v.(wire.Object), "kind", nonEmpty); err != nil {
		return err
	}
	return assertions[wire.Get[string](v, "kind")].validate(v)
}

// checkAssertionKinds is for new content: a kind that we don't know may be a slip that another host refuses.
func checkAssertionKinds(artifact wire.Object) error {
	for i, kind := range Column(artifact, "evaluation_assertions", "kind") {
		if err := enum(wire.Names(assertions)...).validate(kind); err != nil {
			return wire.Under(err, "evaluation_assertions", i, "kind")
		}
	}
	return nil
}

func checkPortReferences(v any) error {
	outputs := Column(v, "output_ports", "name")
	notAnOutput := wire.InvalidConstraint.At("port").Hintf("expected the name of an output port")
	if !slices.Contains(outputs, wire.Get[string](v, "output_contract", "port")) {
		return wire.Under(notAnOutput, "output_contract")
	}
	for i, assertion := range wire.Get[wire.Array](v, "evaluation_assertions") {
		switch wire.Get[string](assertion, "kind") {
		case "output_schema":
			if !slices.Contains(outputs, wire.Get[string](assertion, "port")) {
				return wire.Under(notAnOutput, "evaluation_assertions", i)
			}
		case "deterministic_predicate":
			if err := CheckPredicate(wire.Get[any](assertion, "predicate"), slices.Concat(Column(v, "input_ports", "name"), outputs)); err != nil {
				return wire.Under(err, "evaluation_assertions", i, "predicate")
			}
		}
	}
	return nil
}

// Column returns one string member of each item in one of an artifact's lists.
func Column(artifact any, list, name string) []string {
	var column []string
	for _, item := range wire.Get[wire.Array](artifact, list) {
		column = append(column, wire.Get[string](item, name))
	}
	return column
}
