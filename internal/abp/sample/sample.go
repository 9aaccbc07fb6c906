// Package sample makes small valid artifacts, which suites and tests then change.
package sample

import (
	"crypto/sha256"

	"github.com/remit/remit/internal/abp"
	"github.com/remit/remit/internal/abp/wire"
)

const created = "2026-01-05T09:00:00Z"

// Digest returns a well-formed digest that stands for the thing named.
func Digest(of string) string { return wire.Tag(sha256.Sum256([]byte(of))) }

func ceilings() wire.Object {
	return wire.Object{
		"max_attempts": int64(3), "max_concurrency": int64(2), "max_depth": int64(4), "max_descendants": int64(16),
		"max_elapsed_ms": int64(3_600_000), "max_fan_out": int64(4), "max_tokens": int64(100_000),
		"max_cost": wire.Object{"amount": int64(5_000_000), "currency": "USD"},
	}
}

func noExtensions() wire.Object {
	return wire.Object{"critical": wire.Object{}, "optional": wire.Object{}}
}

// Blueprint returns an unsealed blueprint that reads with each of the operations.
func Blueprint(operations ...string) wire.Object {
	capabilities := wire.Array{}
	for _, operation := range operations {
		capabilities = append(capabilities, wire.Object{
			"operation_family": operation, "operation_kind": "read", "argument_schema": true, "result_schema": true,
			"impact_class": "ordinary", "classification_ceiling": "internal", "approval_trait": "none", "authority_trait": "local_policy",
		})
	}
	return wire.Object{
		"blueprint_id": "example.support/triage", "protocol_revision": int64(1), "release_number": int64(1),
		"producer":                wire.Object{"identity": "example.support", "created_at": created, "toolchain": "remit"},
		"capability_requirements": capabilities, "effect_intents": wire.Array{}, "evaluation_assertions": wire.Array{},
		"input_ports":     wire.Array{},
		"output_ports":    wire.Array{wire.Object{"name": "summary", "schema": true, "classification_ceiling": "internal", "required": true}},
		"output_contract": wire.Object{"port": "summary", "classification_ceiling": "internal"},
		"triggers":        wire.Array{"delegated"}, "ceilings": ceilings(), "classification_ceiling": "internal",
		"extensions": noExtensions(), "required_core_fields": wire.Array{},
	}
}

// Deployment returns an unsealed, active deployment that binds every capability
// of the blueprint as it now stands, and narrows none of the sample's bounds.
func Deployment(blueprint wire.Object) wire.Object {
	tools := wire.Array{}
	for _, operation := range abp.Column(blueprint, "capability_requirements", "operation_family") {
		tools = append(tools, wire.Object{
			"logical_operation": operation, "adapter_identity": "mcp", "attested_at": created,
			"descriptor_digest": Digest(operation), "schema_digest": Digest("schema"),
		})
	}
	bounds := wire.Object(abp.Blueprint.Bounds(blueprint))
	bounds["classification_ceiling"] = blueprint["classification_ceiling"]
	return wire.Object{
		"protocol_revision": int64(1), "blueprint_release": abp.Release(blueprint),
		"tool_bindings": tools, "data_bindings": wire.Array{}, "host_bounds": bounds,
		"lifecycle": wire.Object{"state": "active"}, "signer_custody": "host_managed",
		"scope_projection":      wire.Object{"adapter_identity": "remit"},
		"authority_requirement": wire.Object{"adapter_identity": "remit", "profile_identity": "support"},
		"effect_owner":          wire.Object{"adapter_identity": "remit", "idempotency": wire.Object{"key_derivation": "host", "recovery": "authoritative"}},
		"eligibility":           wire.Object{"owner": wire.Object{}, "beneficiary": wire.Object{}, "runtime_principal": wire.Object{}},
		"model_policy":          wire.Object{"allowed_model_roles": wire.Array{}, "max_tokens": bounds["max_tokens"], "max_cost": bounds["max_cost"]},
		"build_identities":      wire.Array{wire.Object{"kind": "build", "name": "triage", "version": "1.0.0", "digest": Digest("build")}},
		"evaluation_binding":    wire.Object{"adapter_identity": "remit", "corpus": wire.Object{"name": "tickets", "digest": Digest("corpus")}},
		"extensions":            noExtensions(), "required_core_fields": wire.Array{},
	}
}

// Envelope returns the envelope of a task that is under way.
func Envelope() wire.Object {
	return wire.Object{
		"task_identity": "task-21", "recovery_handle": "task-21", "idempotency_identity": "request-21", "checkpoint_status": "working",
		"issuer": "example.support", "subject": "triage", "audience": "example.billing",
		"blueprint_digest": Digest("blueprint"), "deployment_digest": Digest("deployment"),
		"input_commitment": Digest("input"), "result_schema": Digest("schema"),
		"result_classification_ceiling": wire.Object{"level": "internal", "markers": wire.Array{}},
		"time_policy":                   wire.Object{"elapsed_ms": int64(60_000)},
		"resource_policy":               wire.Object{"attempts": int64(1), "concurrency": int64(1), "tokens": int64(1_000), "cost": int64(1_000)},
		"identity_mapping_evidence":     wire.Object{},
		"compatibility_reference":       wire.Array{wire.Object{"name": "triage", "identity": "1.0.0"}},
		"authority_proof_references":    wire.Array{},
	}
}

// Set changes the value at a path of member names and indices, and returns the document.
func Set(document wire.Object, value any, path ...any) wire.Object {
	var parent any = document
	for i, step := range path {
		last := i == len(path)-1
		switch index, isIndex := step.(int); {
		case isIndex && last:
			parent.(wire.Array)[index] = value
		case isIndex:
			parent = parent.(wire.Array)[index]
		case last:
			parent.(wire.Object)[step.(string)] = value
		default:
			parent = parent.(wire.Object)[step.(string)]
		}
	}
	return document
}

// Bytes returns a document with a matching digest, valid or not, as a careless producer would write it.
func Bytes(document wire.Object) []byte {
	kind := abp.KindOf(document)
	document[kind.DigestMember] = kind.Digest(document)
	return wire.Canonical(document)
}
