package wire

import "strings"

// A Code is one of the protocol's closed set of error codes.
type Code string

// The codes of section 12.
const (
	AttestationMalformed              Code = "attestation_malformed"
	AudienceMismatch                  Code = "audience_mismatch"
	Base64URLInvalid                  Code = "base64url_invalid"
	Base64URLPadded                   Code = "base64url_padded"
	BindingAttestationStale           Code = "binding_attestation_stale"
	BindingDescriptorMismatch         Code = "binding_descriptor_mismatch"
	BindingIncomplete                 Code = "binding_incomplete"
	BoundSourceMissing                Code = "bound_source_missing"
	BoundUnitMismatch                 Code = "bound_unit_mismatch"
	BoundUnknown                      Code = "bound_unknown"
	BoundValueInvalid                 Code = "bound_value_invalid"
	CompatibilityDuplicateEntry       Code = "compatibility_duplicate_entry"
	CompatibilityEntryMissing         Code = "compatibility_entry_missing"
	CompatibilityIdentityInexact      Code = "compatibility_identity_inexact"
	CorpusApplicabilityIncomplete     Code = "corpus_applicability_incomplete"
	CorpusCaseIDDuplicate             Code = "corpus_case_id_duplicate"
	CorpusCaseInvalid                 Code = "corpus_case_invalid"
	CorpusCountMismatch               Code = "corpus_count_mismatch"
	CorpusEmpty                       Code = "corpus_empty"
	CorpusFileSetMismatch             Code = "corpus_file_set_mismatch"
	CorpusHashMismatch                Code = "corpus_hash_mismatch"
	CorpusIndexInvalid                Code = "corpus_index_invalid"
	DeploymentDigestMismatch          Code = "deployment_digest_mismatch"
	DigestAlgorithmUnsupported        Code = "digest_algorithm_unsupported"
	DigestEncodingInvalid             Code = "digest_encoding_invalid"
	DigestMismatch                    Code = "digest_mismatch"
	DuplicateMember                   Code = "duplicate_member"
	ExtensionCriticalityConflict      Code = "extension_criticality_conflict"
	ExtensionDuplicate                Code = "extension_duplicate"
	ExtensionNamespaceInvalid         Code = "extension_namespace_invalid"
	ExtensionPayloadForbidden         Code = "extension_payload_forbidden"
	ExtensionRetired                  Code = "extension_retired"
	ExtensionSchemaDigestMismatch     Code = "extension_schema_digest_mismatch"
	ExtensionSchemaUnavailable        Code = "extension_schema_unavailable"
	ExtensionUnknownCritical          Code = "extension_unknown_critical"
	FederationMappingConflict         Code = "federation_mapping_conflict"
	FederationStateUnmappable         Code = "federation_state_unmappable"
	FederationTerminalConflict        Code = "federation_terminal_conflict"
	ForbiddenPortableValue            Code = "forbidden_portable_value"
	IntegerMagnitude                  Code = "integer_magnitude"
	InvalidCardinality                Code = "invalid_cardinality"
	InvalidConstraint                 Code = "invalid_constraint"
	InvalidEncoding                   Code = "invalid_encoding"
	InvalidNumber                     Code = "invalid_number"
	InvalidSyntax                     Code = "invalid_syntax"
	InvalidType                       Code = "invalid_type"
	LifecycleStateInvalid             Code = "lifecycle_state_invalid"
	MissingCeiling                    Code = "missing_ceiling"
	MissingRequiredField              Code = "missing_required_field"
	NoAuthoritativeRecovery           Code = "no_authoritative_recovery"
	NonCanonicalBytes                 Code = "non_canonical_bytes"
	NonportableContent                Code = "nonportable_content"
	NumberNotDoubleExpressible        Code = "number_not_double_expressible"
	PredicateNodesExceeded            Code = "predicate_nodes_exceeded"
	PredicateOpUnknown                Code = "predicate_op_unknown"
	PredicatePathUnresolved           Code = "predicate_path_unresolved"
	ProtectedBoundClampDenied         Code = "protected_bound_clamp_denied"
	ProtocolRevisionUnsupported       Code = "protocol_revision_unsupported"
	RequiredCoreFieldNotDigestCovered Code = "required_core_field_not_digest_covered"
	RequiredCoreFieldUnsupported      Code = "required_core_field_unsupported"
	SchemaComplexityExceeded          Code = "schema_complexity_exceeded"
	SchemaDialectUnknown              Code = "schema_dialect_unknown"
	SchemaInvalidShape                Code = "schema_invalid_shape"
	SchemaKeywordNotAllowed           Code = "schema_keyword_not_allowed"
	SchemaKeywordValueInvalid         Code = "schema_keyword_value_invalid"
	SchemaRefCycle                    Code = "schema_ref_cycle"
	SchemaRefUnresolvable             Code = "schema_ref_unresolvable"
	SignatureAlgorithmUnsupported     Code = "signature_algorithm_unsupported"
	SignatureKeyUnsupported           Code = "signature_key_unsupported"
	SignatureMalformed                Code = "signature_malformed"
	SignatureNotVerified              Code = "signature_not_verified"
	TrailingBytes                     Code = "trailing_bytes"
	UnknownBound                      Code = "unknown_bound"
	UnknownMember                     Code = "unknown_member"
)

const ceilingPrefix = "ceiling:"

// Ceiling returns the code for passing the decoder limit of the given name.
func Ceiling(limit string) Code { return Code(ceilingPrefix + limit) }

// Meaning explains the code without reference to any input.
func (c Code) Meaning() string {
	if limit, ok := strings.CutPrefix(string(c), ceilingPrefix); ok {
		return "the document passes the decoder's limit on " + limit
	}
	return meanings[c]
}

var meanings = map[Code]string{
	AttestationMalformed:              "no kind of attestation is registered, so the list must be empty",
	AudienceMismatch:                  "the receipt names another issuer, subject or audience",
	Base64URLInvalid:                  "this is not base64url",
	Base64URLPadded:                   "base64url must not be padded",
	BindingAttestationStale:           "the tool was attested too long ago, or in the future",
	BindingDescriptorMismatch:         "the tool's descriptor is not the one that the deployment pins",
	BindingIncomplete:                 "the deployment names something that the blueprint does not declare",
	BoundSourceMissing:                "the blueprint, the deployment and the host must each state every bound",
	BoundUnitMismatch:                 "the costs are in different currencies, and nothing is converted",
	BoundUnknown:                      "the protocol has no bound of this name",
	BoundValueInvalid:                 "the bound has the wrong form or range",
	CompatibilityDuplicateEntry:       "two build identities have one name",
	CompatibilityEntryMissing:         "the host observes no build with this exact identity",
	CompatibilityIdentityInexact:      "a version must be exact, not a range",
	CorpusApplicabilityIncomplete:     "the index does not account for every surface and class",
	CorpusCaseIDDuplicate:             "two cases have one id",
	CorpusCaseInvalid:                 "a case is malformed",
	CorpusCountMismatch:               "the index gives a different number of cases",
	CorpusEmpty:                       "the corpus has no cases",
	CorpusFileSetMismatch:             "the files are not those that the index lists",
	CorpusHashMismatch:                "a file differs from its hash in the index",
	CorpusIndexInvalid:                "the index is malformed",
	DeploymentDigestMismatch:          "the deployment is bound to another release of the blueprint",
	DigestAlgorithmUnsupported:        "the only digest algorithm is sha-256",
	DigestEncodingInvalid:             `a digest is "sha-256:" and 43 characters of base64url`,
	DigestMismatch:                    "the content is not what the digest was made from",
	DuplicateMember:                   "an object has two members of one name",
	ExtensionCriticalityConflict:      "the registry gives the extension the other criticality",
	ExtensionDuplicate:                "the extension is declared both critical and optional",
	ExtensionNamespaceInvalid:         "a namespace looks like com.example.vendor/name",
	ExtensionPayloadForbidden:         "an extension must not restate a bound",
	ExtensionRetired:                  "a retired extension can't be critical",
	ExtensionSchemaDigestMismatch:     "the host's schema is not the one that the registry pins",
	ExtensionSchemaUnavailable:        "the host holds no pinned schema for this critical extension",
	ExtensionUnknownCritical:          "the host does not know this critical extension",
	FederationMappingConflict:         "the task and the envelope can't be mapped onto each other",
	FederationStateUnmappable:         "the state has no counterpart",
	FederationTerminalConflict:        "an earlier receipt for this task says something else",
	ForbiddenPortableValue:            "a portable artifact holds no secret, key, grant, endpoint or tenant; the host supplies those",
	IntegerMagnitude:                  "an integer is at most 2^53-1 in magnitude",
	InvalidCardinality:                "there are too few items, too many, or repeated ones",
	InvalidConstraint:                 "the value is not allowed here",
	InvalidEncoding:                   "the text is not UTF-8",
	InvalidNumber:                     "the number is malformed or too large",
	InvalidSyntax:                     "this is not JSON",
	InvalidType:                       "the value has the wrong type",
	LifecycleStateInvalid:             "the state must be draft, active or retired",
	MissingCeiling:                    "every bound must be stated; none is unlimited",
	MissingRequiredField:              "the member is required",
	NoAuthoritativeRecovery:           "a mutation is bound, so recovery must be authoritative",
	NonCanonicalBytes:                 "the bytes are not in RFC 8785 form",
	NonportableContent:                "identity evidence may only correlate, and this claims authority",
	NumberNotDoubleExpressible:        "the integer would be rounded; write it as a string",
	PredicateNodesExceeded:            "a predicate has at most 256 nodes",
	PredicateOpUnknown:                "the operators are and, or, not, eq, ne, lt, lte, gt, gte, in, present and absent",
	PredicatePathUnresolved:           "the path leads to no port, or to no value that can be compared",
	ProtectedBoundClampDenied:         "a protected bound would narrow, and the host has not acknowledged that",
	ProtocolRevisionUnsupported:       "the host does not support this revision of the protocol",
	RequiredCoreFieldNotDigestCovered: "only a member that the digest covers can be required",
	RequiredCoreFieldUnsupported:      "the artifact requires a member that the host does not honor",
	SchemaComplexityExceeded:          "the schema is too complex",
	SchemaDialectUnknown:              "the only dialect is JSON Schema 2020-12",
	SchemaInvalidShape:                "a schema is an object or a boolean",
	SchemaKeywordNotAllowed:           "the keyword is outside the protocol's subset of JSON Schema",
	SchemaKeywordValueInvalid:         "the keyword's value is not valid",
	SchemaRefCycle:                    "the schema refers to itself",
	SchemaRefUnresolvable:             "the reference leads to no schema in this document",
	SignatureAlgorithmUnsupported:     "the signature or its key is not usable Ed25519",
	SignatureKeyUnsupported:           "no trusted key has the signature's key id",
	SignatureMalformed:                "the signature entry is malformed",
	SignatureNotVerified:              "the signature was not made by the trusted key",
	TrailingBytes:                     "more data follows the JSON value",
	UnknownBound:                      "the decoder has no limit of this name",
	UnknownMember:                     "the protocol defines no such member",
}
