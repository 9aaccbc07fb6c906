package blueprint

import (
	"encoding/json"
	"time"
)

// A Blueprint is the portable description of one release of an agent.
// Members that take one of a few names are strings, spelled as in the protocol.
type Blueprint struct {
	ID                 string            `json:"blueprint_id"`
	Release            int64             `json:"release_number"`
	Digest             string            `json:"content_digest,omitempty"`
	Revision           int64             `json:"protocol_revision"`
	Producer           Producer          `json:"producer"`
	Capabilities       []Capability      `json:"capability_requirements"`
	Effects            []Effect          `json:"effect_intents"`
	Inputs             []Port            `json:"input_ports"`
	Outputs            []Port            `json:"output_ports"`
	OutputContract     OutputContract    `json:"output_contract"`
	Triggers           []string          `json:"triggers"`
	Ceilings           Ceilings          `json:"ceilings"`
	Classification     string            `json:"classification_ceiling"`
	Assertions         []json.RawMessage `json:"evaluation_assertions"`
	Extensions         Extensions        `json:"extensions"`
	RequiredCoreFields []string          `json:"required_core_fields"`
}

// A Producer says who made a blueprint, when, and with what.
type Producer struct {
	Identity  string    `json:"identity"`
	CreatedAt time.Time `json:"created_at"`
	Toolchain string    `json:"toolchain"`
}

// A Capability is a family of operations that an agent needs.
type Capability struct {
	Operation      string          `json:"operation_family"`
	Kind           string          `json:"operation_kind"`
	ArgumentSchema json.RawMessage `json:"argument_schema"`
	ResultSchema   json.RawMessage `json:"result_schema"`
	Impact         string          `json:"impact_class"`
	Classification string          `json:"classification_ceiling"`
	Approval       string          `json:"approval_trait"`
	Authority      string          `json:"authority_trait"`
}

// An Effect is something that an agent intends to bring about.
type Effect struct {
	Operation string `json:"logical_operation"`
	Kind      string `json:"operation_kind"`
	Impact    string `json:"impact_class"`
}

// A Port is a typed input or output.
type Port struct {
	Name           string          `json:"name"`
	Schema         json.RawMessage `json:"schema"`
	Classification string          `json:"classification_ceiling"`
	Required       bool            `json:"required"`
}

// An OutputContract names the port that holds an agent's result.
type OutputContract struct {
	Port           string `json:"port"`
	Classification string `json:"classification_ceiling"`
}

// Ceilings are the eight operational bounds. None is ever unlimited.
type Ceilings struct {
	MaxAttempts    int64 `json:"max_attempts"`
	MaxConcurrency int64 `json:"max_concurrency"`
	MaxCost        Cost  `json:"max_cost"`
	MaxDepth       int64 `json:"max_depth"`
	MaxDescendants int64 `json:"max_descendants"`
	MaxElapsedMS   int64 `json:"max_elapsed_ms"`
	MaxFanOut      int64 `json:"max_fan_out"`
	MaxTokens      int64 `json:"max_tokens"`
}

// A Cost is an amount in millionths of an ISO 4217 currency, whatever its minor unit.
type Cost struct {
	Millionths int64  `json:"amount"`
	Currency   string `json:"currency"`
}

// Extensions are an artifact's extension bodies, by namespace.
type Extensions struct {
	Critical map[string]json.RawMessage `json:"critical"`
	Optional map[string]json.RawMessage `json:"optional"`
}

// A Deployment binds one release of a blueprint to one environment.
type Deployment struct {
	Digest             string        `json:"deployment_digest,omitempty"`
	Revision           int64         `json:"protocol_revision"`
	Blueprint          Release       `json:"blueprint_release"`
	Lifecycle          Lifecycle     `json:"lifecycle"`
	Tools              []ToolBinding `json:"tool_bindings"`
	Bounds             HostBounds    `json:"host_bounds"`
	Builds             []Build       `json:"build_identities"`
	SignerCustody      string        `json:"signer_custody"`
	Extensions         Extensions    `json:"extensions"`
	RequiredCoreFields []string      `json:"required_core_fields"`

	// The members that only a host's own adapters give meaning to.
	Data                 json.RawMessage `json:"data_bindings"`
	ScopeProjection      json.RawMessage `json:"scope_projection"`
	AuthorityRequirement json.RawMessage `json:"authority_requirement"`
	EffectOwner          json.RawMessage `json:"effect_owner"`
	Eligibility          json.RawMessage `json:"eligibility"`
	ModelPolicy          json.RawMessage `json:"model_policy"`
	Evaluation           json.RawMessage `json:"evaluation_binding"`
}

// A Release names one blueprint exactly.
type Release struct {
	ID     string `json:"blueprint_id"`
	Number int64  `json:"release_number"`
	Digest string `json:"content_digest"`
}

// A Lifecycle says whether a deployment is "draft", "active" or "retired". No
// function here acts on it.
type Lifecycle struct {
	State       string    `json:"state"`
	ActivatedAt time.Time `json:"activated_at,omitzero"`
	RetiredAt   time.Time `json:"retired_at,omitzero"`
}

// A ToolBinding ties one of a blueprint's operations to a tool, as it was described when attested.
type ToolBinding struct {
	Operation        string    `json:"logical_operation"`
	Adapter          string    `json:"adapter_identity"`
	DescriptorDigest string    `json:"descriptor_digest"`
	SchemaDigest     string    `json:"schema_digest"`
	AttestedAt       time.Time `json:"attested_at"`
}

// HostBounds are the thirteen bounds: the ceilings, and five that are protected.
// Impact, Authority and Approval are obligations, of which the strictest holds.
type HostBounds struct {
	Ceilings
	Classification string `json:"classification_ceiling"`
	Disclosure     string `json:"disclosure_ceiling"`
	Impact         string `json:"effect_impact_ceiling"`
	Authority      string `json:"authority_trait"`
	Approval       string `json:"approval_trait"`
}

// A Build is the exact identity of a package, build, adapter or extension.
type Build struct {
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Version string `json:"version"`
	Digest  string `json:"digest"`
}
