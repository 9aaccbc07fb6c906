package abp_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/remit/remit/internal/abp"
	"github.com/remit/remit/internal/abp/sample"
	"github.com/remit/remit/internal/abp/wire"
)

// These tests hold rules that no case of the published corpus reaches. Each
// names its source: a section of the specification, or the protocol's changelog.

func sampleBounds(changes string) abp.Bounds {
	return abp.Bounds(edit(wire.Object(abp.Blueprint.Bounds(sample.Blueprint("search"))), changes))
}

// Changelog 0.1.0: a tie, or a value that takes both to reach, is put down to the host.
func TestClampSource(t *testing.T) {
	const pci, phi = `classification_ceiling.markers=["pci"]`, `classification_ceiling.markers=["phi"]`
	for narrowed, want := range map[[2]string]string{
		{`max_depth=2`, ``}: "deployment", {`max_depth=2`, `max_depth=3`}: "deployment", {pci, ``}: "deployment",
		{``, `max_depth=2`}: "host", {`max_depth=2`, `max_depth=2`}: "host", {pci, phi}: "host",
	} {
		_, clamps, err := abp.Intersect(sampleBounds(``), sampleBounds(narrowed[0]), sampleBounds(narrowed[1]), true)
		if err != nil || len(clamps) != 1 || wire.Get[string](clamps[0], "source") != want {
			t.Errorf("%q: got %v, %v; want %s", narrowed, clamps, err, want)
		}
	}
}

// Section 9 keeps missing_ceiling for operational bounds, and changelog 0.1.0 gives the order.
func TestAbsentBounds(t *testing.T) {
	for absent, want := range map[[2]string]string{
		{``, ``}:                             "",
		{``, `approval_trait=`}:              "bound_source_missing approval_trait",
		{``, `approval_trait=; max_cost=`}:   "missing_ceiling max_cost",
		{``, `max_cost=; max_tokens=`}:       "missing_ceiling max_tokens",
		{`disclosure_ceiling=`, `max_cost=`}: "bound_source_missing disclosure_ceiling",
	} {
		if _, _, err := abp.Intersect(sampleBounds(``), sampleBounds(absent[0]), sampleBounds(absent[1]), true); denial(err) != want {
			t.Errorf("%q: got %v, want %q", absent, err, want)
		}
	}
}

// Changelog 0.1.0: a blueprint asks for the widest classification that it states anywhere.
func TestRequestedClassification(t *testing.T) {
	const denied = "protected_bound_clamp_denied classification_ceiling"
	table(t, map[string]string{
		`output_contract.classification_ceiling="public"`:               "",
		`output_contract.classification_ceiling="restricted"`:           denied,
		`output_ports.0.classification_ceiling="restricted"`:            denied,
		`capability_requirements.0.classification_ceiling="restricted"`: denied,

		`input_ports=[{"name":"a","schema":true,"required":true,"classification_ceiling":"confidential"}]`: denied,
	}, func(changes string) error {
		blueprint := edit(sample.Blueprint("search"), changes)
		deployment := edit(sample.Deployment(blueprint), `host_bounds.classification_ceiling="internal"`)
		_, err := abp.Reconcile(sample.Bytes(blueprint), sample.Bytes(deployment), abp.Host{Support: abp.DefaultSupport(), AdoptBounds: true})
		return err
	})
}

// Section 10, with changelog 0.1.0: what else a host observes is no concern of the deployment's.
func TestCompatibility(t *testing.T) {
	deployment := sample.Deployment(sample.Blueprint())
	table(t, map[string]string{
		``:                                "",
		`,name="other"`:                   "",
		`,name="other",name="other"`:      "",
		`,`:                               "compatibility_duplicate_entry identities",
		`,version="2.0.0"`:                "compatibility_duplicate_entry identities",
		`,name="other"; version="LATEST"`: "compatibility_identity_inexact identities[1].version",
		`version="1.0.1"`:                 "compatibility_entry_missing build_identities[0]",
		`kind="package"`:                  "compatibility_entry_missing build_identities[0]",
		`digest="sha-256:x"`:              "compatibility_entry_missing build_identities[0]",
		`digest=`:                         "invalid_type identities",
	}, func(list string) error {
		var observed wire.Array
		for changes := range strings.SplitSeq(list, ",") {
			observed = append(observed, edit(deployment["build_identities"].(wire.Array)[0].(wire.Object), changes))
		}
		return abp.CheckCompatibility(deployment, observed)
	})
}

// Changelog 0.1.0: lists are ranges too, a lifecycle's times must fit its state, and builds are scanned like the rest.
func TestDeploymentRules(t *testing.T) {
	const (
		activated = `lifecycle.activated_at="2026-01-05T09:00:00Z"; `
		retired   = `lifecycle.retired_at="2026-01-05T09:00:00Z"; `
		inexact   = "compatibility_identity_inexact build_identities[0].version"
	)
	table(t, map[string]string{
		`build_identities.0.version="3f9a1c7"`: "",
		`build_identities.0.version="1;2"`:     inexact,
		`build_identities.0.version="!1"`:      inexact,
		`build_identities.0.version="[1.0]"`:   inexact,

		`build_identities.0.version="` + strings.Repeat("3f", 20) + `"`: "forbidden_portable_value",

		activated + retired + `lifecycle.state="retired"`: "",
		activated + `lifecycle.state="draft"`:             "lifecycle_state_invalid lifecycle",
		activated + retired:                               "lifecycle_state_invalid lifecycle",

		activated + `lifecycle.state="retired"; lifecycle.retired_at="2026-01-05T08:59:59Z"`: "lifecycle_state_invalid lifecycle",
	}, func(changes string) error {
		_, err := abp.Deployment.Decode(sample.Bytes(edit(sample.Deployment(sample.Blueprint()), changes)), wire.Maximum, abp.Support{})
		return err
	})
}

// Section 7, with changelog 0.1.0: the digest member says which kind of artifact
// this is, and no spelling of a bound may ride in an extension.
func TestNegotiationRules(t *testing.T) {
	support := abp.DefaultSupport()
	support.CoreFields = []string{"lifecycle"}
	table(t, map[string]string{
		`extensions.optional={"a/b":{"maxRows":1}}`:        "",
		`extensions.optional={"a/b":[{"maxCost":1}]}`:      "extension_payload_forbidden extensions",
		`extensions.optional={"a/b":{"APPROVAL-TRAIT":1}}`: "extension_payload_forbidden extensions",
		`content_digest=1`:                                         "invalid_type content_digest",
		`content_digest=1; protocol_revision=2`:                    "protocol_revision_unsupported protocol_revision",
		`content_digest="x"; required_core_fields=["lifecycle"]`:   "required_core_field_unsupported required_core_fields",
		`deployment_digest=""; required_core_fields=["lifecycle"]`: "",
	}, func(changes string) error {
		_, err := abp.Negotiate(edit(sample.Blueprint(), changes), support)
		return err
	})
}

// The grammar admits assertions of any kind, so another producer's must decode. We write only those that we can check.
func TestAssertionsOfOtherKinds(t *testing.T) {
	other := edit(sample.Blueprint(), `evaluation_assertions=[{"kind":"rubric","port":"any","predicate":1}]`)
	if _, _, err := abp.Seal(other, abp.Support{}); denial(err) != "invalid_constraint evaluation_assertions[0].kind" {
		t.Errorf("sealing new content: %v", err)
	}
	_, decodeErr := abp.Blueprint.Decode(sample.Bytes(other), wire.Maximum, abp.Support{})
	if _, _, err := abp.Seal(other, abp.Support{}); cmp.Or(decodeErr, err) != nil {
		t.Errorf("decoding: %v; restoring: %v", decodeErr, err)
	}
}

// Changelog 0.1.0: key material starts at 32 characters, and padded base32 counts.
func TestKeyShapes(t *testing.T) {
	for text, forbidden := range map[string]bool{
		strings.Repeat("z", 31): false, strings.Repeat("z", 32): true,
		"00:1a:2b:3c:4d:5e": false, strings.Repeat("1a2b:", 7) + "1a2b": true,
		"getCustomerSubscriptionStatusByIdV2": false, "qZXkWpRRtaVbNMcyLKdjHGfsAEeuTTio": true,
		"list_repository_security_advisories_for_org": false, "sk-" + strings.Repeat("k3", 16): true,
		"readHTTPResponseHeadersOfOneRequest": false, strings.Repeat("JBSWY3DP", 4): true,
		"a==b": false, "MFRGGZDFMZTWQ2LKNNWG23TPOA======": true,
	} {
		if err := abp.Scan(text); (err != nil) != forbidden {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
