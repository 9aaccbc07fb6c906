package policy

import (
	"cmp"
	"errors"
	"time"

	"github.com/remit/remit/internal/payment"
)

// SignIn lets the decision service exchange a user's OIDC token for a root.
type SignIn struct {
	// Provider is the OpenID provider's issuer URL.
	Provider string `json:"provider"`
	// ClientID is the audience that a user's token must have.
	ClientID string `json:"client_id"`
	// PrincipalClaim and GroupsClaim name the claims that give the principal and its groups.
	PrincipalClaim string `json:"principal_claim"`
	GroupsClaim    string `json:"groups_claim"`
	// Key is the file of the private key that signs roots. Its public key must be among the issuers.
	Key string `json:"key"`
	// Lifetime is the longest that a root lasts.
	Lifetime payment.Duration `json:"lifetime"`
}

// complete fills in the defaults, and checks the result.
func (s *SignIn) complete() error {
	if s == nil {
		return nil
	}
	s.PrincipalClaim, s.GroupsClaim = cmp.Or(s.PrincipalClaim, "sub"), cmp.Or(s.GroupsClaim, "groups")
	s.Lifetime = cmp.Or(s.Lifetime, payment.Duration(15*time.Minute))
	if s.Provider == "" || s.ClientID == "" || s.Key == "" {
		return errors.New("sign_in needs provider, client_id and key")
	}
	return nil
}
