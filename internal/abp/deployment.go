package abp

import (
	"regexp"
	"slices"

	"github.com/remit/remit/internal/abp/wire"
)

// Deployment binds one release of a blueprint to one environment.
var Deployment = &Kind{Name: "deployment", DigestMember: "deployment_digest", domain: wire.DeploymentContent, grammar: object(
	need("authority_requirement", object(adapter, need("profile_identity", nonEmpty))),
	need("blueprint_release", object(need("blueprint_id", qualifiedName), need("release_number", positive), need("content_digest", digest))),
	need("build_identities", array(buildIdentity, 1, 128).unique(wire.CompatibilityDuplicateEntry, "name")),
	need("data_bindings", array(dataBinding, 0, 64).unique(wire.InvalidCardinality, "logical_dataset")),
	need("effect_owner", object(adapter, need("idempotency", object(
		need("key_derivation", enum("host")), need("recovery", enum("authoritative", "none")))))),
	need("eligibility", object(need("owner", anyObject), need("beneficiary", anyObject), need("runtime_principal", anyObject))),
	need("evaluation_binding", object(adapter, need("corpus", object(need("name", nonEmpty), need("digest", digest))))),
	need("extensions", extensions),
	need("host_bounds", object(slices.Concat(protectedMembers(), operationalMembers())...)),
	need("lifecycle", object(need("state", lifecycleState), maybe("activated_at", timestamp), maybe("retired_at", timestamp))),
	need("model_policy", object(need("allowed_model_roles", array(text, 0, 0)), need("max_tokens", positive), need("max_cost", cost))),
	need("protocol_revision", positive),
	need("required_core_fields", coreFields),
	need("scope_projection", object(adapter)),
	need("signer_custody", enum("external_kms", "holder_edge", "host_managed")),
	need("tool_bindings", array(toolBinding, 0, 128).unique(wire.InvalidCardinality, "logical_operation")),
	maybe("signatures", signatures),
	maybe("attestations", attestations),
	need("deployment_digest", digest),
)}

var (
	adapter       = need("adapter_identity", nonEmpty)
	buildIdentity = object(
		need("kind", enum("adapter", "build", "extension", "package")),
		need("name", nonEmpty),
		need("version", textThat(checkExact)),
		need("digest", digest),
	)
	dataBinding = object(
		need("logical_dataset", nonEmpty),
		need("classification_ceiling", enum(classifications...)),
		need("as_of", object(need("mode", enum("none", "required")), need("max_age_ms", rule{check: checkAge})).then(checkAsOf)),
	)
	toolBinding = object(
		need("logical_operation", nonEmpty),
		adapter,
		need("descriptor_digest", digest),
		need("schema_digest", digest),
		need("attested_at", timestamp),
	)
	lifecycleState = textThat(func(state string) error {
		if state != "draft" && state != "active" && state != "retired" {
			return wire.LifecycleStateInvalid.At()
		}
		return nil
	})
)

func checkAge(v any) error {
	if v == nil {
		return nil
	}
	return positive.validate(v)
}

func checkAsOf(v any) error {
	if asOf := v.(wire.Object); (asOf["mode"] == "none") != (asOf["max_age_ms"] == nil) {
		return wire.InvalidConstraint.At("max_age_ms").Hintf("expected null with mode none, and an age with mode required")
	}
	return nil
}

// inexact matches the ways in which package managers write a range: ^1, ~> 1, >=1, 1.x, [1,2) and latest.
var inexact = regexp.MustCompile(`[*^~<>=|,\s]|(?i:^latest$|^([^-+]*\.)?x(\.|$))`)

func checkExact(version string) error {
	if inexact.MatchString(version) {
		return wire.CompatibilityIdentityInexact.At()
	}
	return nonEmpty.validate(version)
}

// CheckCompatibility requires the build identities that a host observes to be
// exactly those of a valid deployment.
func CheckCompatibility(deployment wire.Object, observed any) error {
	if err := array(buildIdentity, 0, 0).unique(wire.CompatibilityDuplicateEntry, "name").validate(observed); err != nil {
		return wire.Under(err, "identities")
	}
	declared, seen := wire.Get[wire.Array](deployment, "build_identities"), observed.(wire.Array)
	if len(declared) != len(seen) {
		return wire.CompatibilityEntryMissing.At("build_identities")
	}
	for i, identity := range declared {
		if !slices.ContainsFunc(seen, func(other any) bool { return wire.Equal(identity, other) }) {
			return wire.CompatibilityEntryMissing.At("build_identities", i)
		}
	}
	return nil
}
