package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/biscuit-auth/biscuit-go/v2"
	"github.com/biscuit-auth/biscuit-go/v2/datalog"
	"github.com/biscuit-auth/biscuit-go/v2/parser"
	"github.com/biscuit-auth/biscuit-go/v2/pb"
	"google.golang.org/protobuf/proto"
)

// parse panics only on this program's own Datalog. Input goes in as parameters.
var parse = parser.New().Must()

// A label is a block's context: signed with it, and used only for the audit trail.
type label struct{ Correlation, Holder string }

// issue makes a token whose authority block names the principal and the request.
func issue(key ed25519.PrivateKey, h handoff, now time.Time) (*biscuit.Biscuit, error) {
	content := limits(h, now)
	if h.Principal != "" {
		content.Facts = append(content.Facts, fact("principal", biscuit.String(h.Principal)))
	}
	if h.Request != "" {
		content.Facts = append(content.Facts, fact("request", biscuit.String(h.Request)))
	}
	block, err := build(biscuit.NewBlockBuilder(&datalog.SymbolTable{}), content, h)
	if err != nil {
		return nil, err
	}
	return biscuit.New(rand.Reader, key, &datalog.SymbolTable{}, block)
}

// attenuate appends a block that holds only for the principal and request which its author named.
func attenuate(parent *biscuit.Biscuit, h handoff, now time.Time) (*biscuit.Biscuit, error) {
	content := limits(h, now)
	content.Checks = append(content.Checks, parse.Check(`check if principal({principal}), request({request})`,
		parser.ParametersMap{"principal": biscuit.String(h.Principal), "request": biscuit.String(h.Request)}))
	block, err := build(parent.CreateBlock(), content, h)
	if err != nil {
		return nil, err
	}
	return parent.Append(rand.Reader, block)
}

// limits are a handoff's scope and lifetime, as checks.
func limits(h handoff, now time.Time) biscuit.ParsedBlock {
	var anyOf biscuit.Check
	for action, records := range h.May {
		for _, name := range records {
			one := parse.Check(`check if operation({action}), resource({record})`,
				parser.ParametersMap{"action": biscuit.String(action), "record": biscuit.String(name)})
			anyOf.Queries = append(anyOf.Queries, one.Queries...)
		}
	}
	checks := []biscuit.Check{anyOf}
	if h.Seconds > 0 {
		expires := now.Add(time.Duration(h.Seconds) * time.Second)
		checks = append(checks, parse.Check(`check if time($now), $now < {expires}`, parser.ParametersMap{"expires": biscuit.Date(expires)}))
	}
	return biscuit.ParsedBlock{Checks: checks}
}

func build(builder biscuit.BlockBuilder, content biscuit.ParsedBlock, h handoff) (*biscuit.Block, error) {
	context, err := json.Marshal(label{Correlation: h.Correlation, Holder: h.To})
	if err != nil {
		return nil, err
	}
	builder.SetContext(string(context))
	if err := builder.AddBlock(content); err != nil {
		return nil, err
	}
	return builder.Build(), nil
}

func fact(name string, terms ...biscuit.Term) biscuit.Fact {
	return biscuit.Fact{Predicate: biscuit.Predicate{Name: name, IDs: terms}}
}

// assemble joins the last block of each token into one. If each token extends
// the one before, that is just the last token; otherwise it is a splice.
func assemble(chain []*biscuit.Biscuit) ([]byte, error) {
	var blocks []*pb.SignedBlock
	var proof *pb.Proof
	for _, token := range chain {
		own, itsProof, err := takeApart(token)
		if err != nil {
			return nil, err
		}
		blocks, proof = append(blocks, own[len(own)-1]), itsProof
	}
	return proto.Marshal(&pb.Biscuit{Authority: blocks[0], Blocks: blocks[1:], Proof: proof})
}

// labels returns each block's, root first. biscuit-go has no accessor for them.
func labels(token *biscuit.Biscuit) ([]label, error) {
	blocks, _, err := takeApart(token)
	if err != nil {
		return nil, err
	}
	all := make([]label, len(blocks))
	for i, signed := range blocks {
		var block pb.Block
		if err := proto.Unmarshal(signed.GetBlock(), &block); err != nil {
			return nil, err
		}
		if err := json.Unmarshal([]byte(block.GetContext()), &all[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func takeApart(token *biscuit.Biscuit) ([]*pb.SignedBlock, *pb.Proof, error) {
	var wire pb.Biscuit
	serialized, err := token.Serialize()
	if err == nil {
		err = proto.Unmarshal(serialized, &wire)
	}
	return append([]*pb.SignedBlock{wire.GetAuthority()}, wire.GetBlocks()...), wire.GetProof(), err
}
