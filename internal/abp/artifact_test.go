package abp_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/abp"
	"github.com/remit/remit/internal/abp/sample"
	"github.com/remit/remit/internal/abp/wire"
)

func parse(text string) any {
	v, err := wire.Decode([]byte(text), wire.Maximum)
	if err != nil {
		panic(err)
	}
	return v
}

// edit applies changes such as `a.0.b=[1]; c=` to a document. An empty value removes a member.
func edit(document wire.Object, changes string) wire.Object {
	document = parse(string(wire.Canonical(document))).(wire.Object)
	for change := range strings.SplitSeq(changes, "; ") {
		names, value, found := strings.Cut(change, "=")
		if !found {
			continue
		}
		steps := strings.Split(names, ".")
		if value == "" {
			delete(wire.Get[wire.Object](document, steps[:len(steps)-1]...), steps[len(steps)-1])
			continue
		}
		path := wire.ArrayOf(steps)
		for i, step := range steps {
			if step == "0" {
				path[i] = 0
			}
		}
		sample.Set(document, parse(value), path...)
	}
	return document
}

// denial writes an error as its code and subject.
func denial(err error) string {
	if denied, ok := errors.AsType[*wire.Error](err); ok {
		return strings.TrimSpace(string(denied.Code) + " " + denied.Subject.String())
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

func table(t *testing.T, cases map[string]string, run func(changes string) error) {
	t.Helper()
	for changes, want := range cases {
		if got := denial(run(changes)); got != want {
			t.Errorf("%s\n\tgot %q, want %q", changes, got, want)
		}
	}
}

func TestBlueprintGrammar(t *testing.T) {
	table(t, map[string]string{
		``: "",
		// Each fault hides the next, in the pinned order and not the order of members.
		`zz=1; triggers=`:                                "unknown_member",
		`triggers=; blueprint_id=1`:                      "missing_required_field triggers",
		`triggers=1; blueprint_id="X"`:                   "invalid_type triggers",
		`release_number=0; triggers=[]`:                  "invalid_constraint release_number",
		`triggers=[]; ceilings.max_depth=0`:              "invalid_cardinality triggers",
		`triggers=["x"]; output_contract.port="nowhere"`: "invalid_constraint triggers[0]",
		`output_contract.port="nowhere"`:                 "invalid_constraint output_contract.port",

		`release_number=9007199254740992`:                        "invalid_type release_number",
		`triggers=["manual","manual"]`:                           "invalid_cardinality triggers",
		`ceilings.max_depth=`:                                    "missing_ceiling ceilings.max_depth",
		`ceilings.max_cost.currency="usd"`:                       "invalid_constraint ceilings.max_cost.currency",
		`producer.identity="a\n"`:                                "invalid_constraint producer.identity",
		`producer.created_at="2026-02-30T00:00:00Z"`:             "invalid_constraint producer.created_at",
		`output_ports.0.schema={"format":"uri"}`:                 "schema_keyword_not_allowed output_ports[0].schema",
		`attestations=[]`:                                        "",
		`attestations=[{}]`:                                      "attestation_malformed attestations[0]",
		`required_core_fields=["ceilings"]`:                      "",
		`required_core_fields=["lifecycle"]`:                     "required_core_field_unsupported required_core_fields",
		`required_core_fields=["content_digest"]`:                "required_core_field_not_digest_covered required_core_fields",
		`extensions.optional={"a_b/c":1}`:                        "extension_namespace_invalid extensions",
		`extensions={"critical":{"a/b":1},"optional":{"a/b":1}}`: "extension_duplicate extensions",

		`evaluation_assertions=[{"kind":1}]`:                                                                         "invalid_type evaluation_assertions[0].kind",
		`evaluation_assertions=[{"kind":"output_schema","port":"x","schema":true}]`:                                  "invalid_constraint evaluation_assertions[0].port",
		`evaluation_assertions=[{"kind":"deterministic_predicate","predicate":{"op":"present","path":["summary"]}}]`: "",
		`evaluation_assertions=[{"kind":"deterministic_predicate","predicate":{"op":"present","path":["x"]}}]`:       "predicate_path_unresolved evaluation_assertions[0].predicate.path",
	}, func(changes string) error {
		_, err := abp.Blueprint.Decode(sample.Bytes(edit(sample.Blueprint("search"), changes)), wire.Maximum, abp.Support{})
		return err
	})
}

func TestDeploymentGrammar(t *testing.T) {
	dataset := `data_bindings=[{"logical_dataset":"d","classification_ceiling":"public","as_of":`
	table(t, map[string]string{
		dataset + `{"mode":"none","max_age_ms":null}}]`:     "",
		dataset + `{"mode":"none","max_age_ms":1}}]`:        "invalid_constraint data_bindings[0].as_of.max_age_ms",
		dataset + `{"mode":"required","max_age_ms":null}}]`: "invalid_constraint data_bindings[0].as_of.max_age_ms",
		`lifecycle.state="paused"`:                          "lifecycle_state_invalid lifecycle.state",
		`tool_bindings.0.schema_digest="md5:x"`:             "digest_algorithm_unsupported tool_bindings[0].schema_digest",
		`build_identities=[]`:                               "invalid_cardinality build_identities",
		`build_identities=[{"name":"a"},{"name":"a"}]`:      "compatibility_duplicate_entry build_identities",
		`build_identities.0.version="1.x"`:                  "compatibility_identity_inexact build_identities[0].version",
		`build_identities.0.version="^1.2.0"`:               "compatibility_identity_inexact build_identities[0].version",
		`build_identities.0.version="1.2.0-rc.x+linux"`:     "",
	}, func(changes string) error {
		_, err := abp.Deployment.Decode(sample.Bytes(edit(sample.Deployment(sample.Blueprint("search")), changes)), wire.Maximum, abp.Support{})
		return err
	})
}

func TestReconcileOrderAndBinding(t *testing.T) {
	blueprint := edit(sample.Blueprint("search", "refund"), `capability_requirements.0.operation_kind="mutation"`)
	host := abp.Host{Support: abp.DefaultSupport(), AdoptBounds: true}
	host.Observations.Now = new(time.Date(2026, time.January, 5, 9, 0, 0, 0, time.UTC))
	table(t, map[string]string{
		``:                                       "",
		`protocol_revision=2; new_member=1`:      "protocol_revision_unsupported deployment.protocol_revision",
		`triggers=1; eligibility.owner.tenant=1`: "unknown_member deployment",
		`eligibility.owner.tenant=1; blueprint_release.release_number=2`:          "forbidden_portable_value deployment",
		`blueprint_release.release_number=2; host_bounds.max_cost.currency="EUR"`: "binding_incomplete deployment",
		`tool_bindings.0.logical_operation="delete"`:                              "binding_incomplete deployment",
		`effect_owner.idempotency.recovery="none"`:                                "no_authoritative_recovery deployment",
		`effect_owner.idempotency.recovery="none"; tool_bindings=[]`:              "",
		`tool_bindings.0.attested_at="2026-01-05T09:00:01Z"`:                      "binding_attestation_stale deployment",
		`host_bounds.max_cost.currency="EUR"`:                                     "bound_unit_mismatch max_cost",
		`host_bounds.approval_trait="human_required"`:                             "protected_bound_clamp_denied approval_trait",
	}, func(changes string) error {
		_, err := abp.Reconcile(sample.Bytes(blueprint), sample.Bytes(edit(sample.Deployment(blueprint), changes)), host)
		return err
	})
}

func TestEnvelopeGrammar(t *testing.T) {
	table(t, map[string]string{
		``:                        "",
		`checkpoint_status=`:      "",
		`initiating_subject=null`: "invalid_type initiating_subject",
		`terminal_state="failed"`: "invalid_constraint checkpoint_status",
		`terminal_state="failed"; checkpoint_status=`:         "invalid_constraint evidence_receipt",
		`compatibility_reference=[]`:                          "invalid_cardinality compatibility_reference",
		`identity_mapping_evidence={"a":{"Scopes":[]}}`:       "nonportable_content identity_mapping_evidence",
		`identity_mapping_evidence={"a":"https://idp"}`:       "forbidden_portable_value identity_mapping_evidence",
		`identity_mapping_evidence.claims=[{"kind":"grant"}]`: "nonportable_content identity_mapping_evidence.claims[0]",
		`result_classification_ceiling.markers=["pci","pci"]`: "invalid_cardinality result_classification_ceiling.markers",

		`identity_mapping_evidence.claims=[{"kind":"correlation","value":"a"}]`: "",
		`identity_mapping_evidence.claims=[{"kind":"correlation","value":""}]`:  "invalid_constraint identity_mapping_evidence.claims[0].value",
	}, func(changes string) error {
		_, err := abp.DecodeEnvelope(wire.Canonical(edit(sample.Envelope(), changes)), wire.Maximum)
		return err
	})
	table(t, map[string]string{
		``:                              "",
		`checkpoint_status=`:            "invalid_constraint checkpoint_status",
		`recovery_handle="other"`:       "federation_mapping_conflict recovery_handle",
		`checkpoint_status="submitted"`: "federation_state_unmappable",
	}, func(changes string) error {
		_, err := abp.MCP.Wrap(edit(sample.Envelope(), changes))
		return err
	})
}

// FuzzDecode requires that whatever a decoder accepts is its own canonical form, and seals to itself.
func FuzzDecode(f *testing.F) {
	blueprint := sample.Bytes(sample.Blueprint("search"))
	task, _ := abp.A2A.Wrap(sample.Envelope())
	for _, seed := range [][]byte{blueprint, sample.Bytes(sample.Deployment(sample.Blueprint("search"))), wire.Canonical(sample.Envelope()), wire.Canonical(task)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		v, _ := wire.Decode(data, wire.Maximum)
		if envelope, err := abp.A2A.Unwrap(v); err == nil {
			data = wire.Canonical(envelope)
		}
		if envelope, err := abp.DecodeEnvelope(data, wire.Maximum); err == nil && !bytes.Equal(wire.Canonical(envelope), data) {
			t.Errorf("the envelope changed: %s", data)
		}
		sealed, _, err := abp.Seal(v, abp.Support{})
		if err != nil {
			return
		}
		_, artifact, err := abp.DecodeEither(sealed, abp.Support{})
		if again, _, _ := abp.Seal(artifact, abp.Support{}); err != nil || !bytes.Equal(again, sealed) {
			t.Errorf("%s: %v", sealed, err)
		}
		if _, err := abp.Reconcile(blueprint, sealed, abp.Host{Support: abp.DefaultSupport(), AdoptBounds: true}); err != nil && wire.CodeOf(err) == "" {
			t.Errorf("untyped error %v", err)
		}
	})
}
