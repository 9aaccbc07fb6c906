package main

import (
	"bytes"
	"crypto/ed25519"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/biscuit-auth/biscuit-go/v2"
	"github.com/biscuit-auth/biscuit-go/v2/datalog"
)

//go:embed policy.datalog
var policy string

// A service tells Biscuit what it knows, and executes what Biscuit allows.
type service struct {
	issuer       ed25519.PublicKey
	recordServer string
	principals   map[string]access
	revoked      [][]byte
	now          time.Time
}

// A request is what an agent sends.
type request struct {
	token                     []byte
	ref, action, record, text string
}

func (s *service) serve(r request) (reply, error) {
	token, refusal := s.authorize(r)
	if refusal != nil {
		return reply{Decision: "deny", Reason: refusal.Error()}, nil //nolint:nilerr // a refusal is an answer, not a fault
	}
	who, err := s.attribute(token)
	if err != nil {
		return reply{}, err
	}
	return reply{Decision: "allow"}, s.execute(r, who)
}

func (s *service) authorize(r request) (*biscuit.Biscuit, error) {
	token, err := biscuit.Unmarshal(r.token)
	if err != nil {
		return nil, err
	}
	authorizer, err := s.authorizer(token, r.action, r.record)
	if err != nil {
		return nil, err
	}
	for _, id := range token.RevocationIds() {
		authorizer.AddFact(fact("revocation_id", biscuit.Bytes(id)))
	}
	for _, id := range s.revoked {
		authorizer.AddFact(fact("revoked", biscuit.Bytes(id)))
	}
	for principal, may := range s.principals {
		for _, name := range may[r.action] {
			authorizer.AddFact(fact("may", biscuit.String(principal), biscuit.String(r.action), biscuit.String(name)))
		}
	}
	// One at a time: parse.Authorizer panics on a deny policy in biscuit-go 2.2.0.
	for line := range strings.Lines(policy) {
		authorizer.AddPolicy(parse.Policy(line, nil))
	}
	return token, authorizer.Authorize()
}

// verify checks the signatures. The default limit of 2 ms would refuse sound calls on a busy machine.
func (s *service) verify(token *biscuit.Biscuit) (biscuit.Authorizer, error) {
	return token.Authorizer(s.issuer, biscuit.WithWorldOptions(datalog.WithMaxDuration(time.Minute)))
}

// authorizer verifies a token, and states the call and the time.
func (s *service) authorizer(token *biscuit.Biscuit, action, name string) (biscuit.Authorizer, error) {
	authorizer, err := s.verify(token)
	if err != nil {
		return nil, err
	}
	authorizer.AddFact(fact("operation", biscuit.String(action)))
	authorizer.AddFact(fact("resource", biscuit.String(name)))
	authorizer.AddFact(fact("time", biscuit.Date(s.now)))
	return authorizer, nil
}

// An attribution is whom a verified token acts for, and who handled it.
type attribution struct {
	principal, request, correlation string
	agents                          []string
}

func (s *service) attribute(token *biscuit.Biscuit) (who attribution, err error) {
	authorizer, err := s.verify(token)
	if err != nil {
		return who, err
	}
	_ = authorizer.Authorize() // With no policy it refuses, but it loads the authority block's facts.
	found, err := authorizer.Query(parse.Rule(`lineage($who, $why) <- principal($who), request($why)`, nil))
	if err != nil {
		return who, err
	}
	if len(found) == 1 {
		who.principal, who.request = string(found[0].IDs[0].(biscuit.String)), string(found[0].IDs[1].(biscuit.String))
	}
	hops, err := labels(token)
	for _, hop := range hops {
		who.agents, who.correlation = append(who.agents, hop.Holder), hop.Correlation
	}
	return who, err
}

func (s *service) execute(r request, who attribution) error {
	arguments, err := json.Marshal(map[string]any{
		"record": r.record, "text": r.text, "ref": r.ref, "principal": who.principal, "request": who.request, "agents": who.agents,
	})
	if err != nil {
		return err
	}
	response, err := http.Post(s.recordServer+r.action, "application/json", bytes.NewReader(arguments))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the record server answered %s", response.Status)
	}
	return nil
}
