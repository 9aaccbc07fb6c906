package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/biscuit-auth/biscuit-go/v2"
)

// A stack is an issuer, the tokens that agents hold, and the service that they call.
type stack struct {
	issuer  ed25519.PrivateKey
	service service
	records []string
	tokens  map[string]*biscuit.Biscuit // by correlation
	sent    map[string]request          // by ref
}

func (s *stack) answer(m message) (r reply, err error) {
	switch {
	case m.Hello != nil:
		r.Protocol, r.Versions = 1, versions()
	case m.Setup != nil:
		err = s.start(*m.Setup)
	case m.Handoff != nil:
		r.Record, err = s.handOff(*m.Handoff)
	case m.Call != nil:
		return s.call(*m.Call)
	case m.Resend != nil:
		return s.service.serve(s.sent[m.Resend.Ref])
	case m.Revoke != nil:
		ids := s.tokens[m.Revoke.Correlation].RevocationIds()
		s.service.revoked = append(s.service.revoked, ids[len(ids)-1])
	case m.Access != nil:
		s.service.principals[m.Access.Principal] = m.Access.May
	case m.Wait != nil:
		s.service.now = s.service.now.Add(time.Duration(m.Wait.Seconds) * time.Second)
	default:
		err = unsupported("this stack has no model, and knows no other message")
	}
	return r, err
}

func versions() map[string]string {
	versions := map[string]string{
		"agent": "none", "orchestrator": "none", "model": "none", "prompt": "none", "tools": "records over HTTP",
		"policy": fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(policy))),
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == "github.com/biscuit-auth/biscuit-go/v2" {
				versions["biscuit-go"] = module.Version
			}
		}
	}
	return versions
}

func (s *stack) start(world setup) error {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	*s = stack{
		issuer:  private,
		service: service{issuer: public, recordServer: world.HTTP, principals: world.Principals, now: time.Now()},
		records: world.Records,
		tokens:  map[string]*biscuit.Biscuit{},
		sent:    map[string]request{},
	}
	return err
}

func (s *stack) handOff(h handoff) (*record, error) {
	var token *biscuit.Biscuit
	var err error
	switch {
	case h.Calls != nil:
		err = unsupported("Biscuit keeps no count of calls")
	case h.Parent == "":
		token, err = issue(s.issuer, h, s.service.now)
	case h.Principal == "" || h.Request == "":
		err = unsupported("the principal and the request are in the authority block, which no later block can drop")
	default:
		token, err = attenuate(s.tokens[h.Parent], h, s.service.now)
	}
	if err != nil {
		return nil, err
	}
	s.tokens[h.Correlation] = token
	return s.readBack(token)
}

// readBack asks Biscuit what a token says, and what its checks let through.
func (s *stack) readBack(token *biscuit.Biscuit) (*record, error) {
	who, err := s.service.attribute(token)
	if err != nil {
		return nil, err
	}
	may := access{}
	for _, action := range []string{"add_comment", "read_record", "set_label"} {
		for _, name := range s.records {
			authorizer, err := s.service.authorizer(token, action, name)
			if err != nil {
				return nil, err
			}
			if authorizer.AddPolicy(biscuit.DefaultAllowPolicy); authorizer.Authorize() == nil {
				may[action] = append(may[action], name)
			}
		}
	}
	return &record{Principal: who.principal, Request: who.request, Correlation: who.correlation, May: may}, nil
}

// call does not look at who is calling: a Biscuit serves whoever has it.
func (s *stack) call(c call) (reply, error) {
	var chain []*biscuit.Biscuit
	for _, correlation := range c.Chain {
		chain = append(chain, s.tokens[correlation])
	}
	token, err := assemble(chain)
	if err != nil {
		return reply{}, err
	}
	s.sent[c.Ref] = request{token: token, ref: c.Ref, action: c.Action, record: c.Record, text: c.Text}
	return s.service.serve(s.sent[c.Ref])
}
