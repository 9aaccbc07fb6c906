package wire

import (
	"crypto/sha256"
	"encoding/base64"
	"strings"
)

var base64url = base64.RawURLEncoding.Strict()

// Base64 returns data as unpadded base64url.
func Base64(data []byte) string { return base64url.EncodeToString(data) }

// ParseBase64 reads unpadded base64url, of which each value has one spelling.
func ParseBase64(text string) ([]byte, error) {
	if strings.Contains(text, "=") {
		return nil, Base64URLPadded.At()
	}
	data, err := base64url.DecodeString(text)
	if err != nil || strings.ContainsAny(text, "\r\n") { // encoding/base64 skips line breaks
		return nil, Base64URLInvalid.At()
	}
	return data, nil
}

// A Domain keeps digests made for different purposes apart.
type Domain string

// The domains of section 5.
const (
	BlueprintContent   Domain = "blueprint-content"
	DeploymentContent  Domain = "deployment-content"
	FederationEnvelope Domain = "federation-envelope"
	SignatureDomain    Domain = "signature"
	ExtensionSchema    Domain = "extension-schema"
	ExtensionRegistry  Domain = "extension-registry"
	ConformanceReport  Domain = "conformance-report"
	CorpusIndex        Domain = "corpus-index"
)

const digestAlgorithm = "sha-256"

// Digest returns the tagged digest of v's canonical form.
func (d Domain) Digest(v any) string { return d.Sum(Canonical(v)) }

// Sum returns the tagged digest of data.
func (d Domain) Sum(data []byte) string {
	hash := sha256.New()
	hash.Write([]byte("agent-blueprint-protocol/" + d + "\x00"))
	hash.Write(data)
	return Tag([sha256.Size]byte(hash.Sum(nil)))
}

// Tag writes a SHA-256 sum as a tagged digest.
func Tag(sum [sha256.Size]byte) string { return digestAlgorithm + ":" + Base64(sum[:]) }

// CheckDigest refuses text that is not a tagged digest. Those that pass can be compared as strings.
func CheckDigest(text string) error {
	algorithm, body, tagged := strings.Cut(text, ":")
	if tagged && algorithm != digestAlgorithm {
		return DigestAlgorithmUnsupported.At()
	}
	if sum, err := ParseBase64(body); err != nil || len(sum) != sha256.Size {
		return DigestEncodingInvalid.At()
	}
	return nil
}
