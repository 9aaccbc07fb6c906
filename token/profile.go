package token

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit/remit/internal/quote"
	"github.com/remit/remit/reason"
)

// A Budget bounds what a token and its descendants use between them. A call is
// charged to every token in its chain that has one, so leaving it out of a
// child escapes nothing.
type Budget struct {
	// Calls, if not nil, is the number of calls.
	Calls *int64
	// Spend, if not nil, maps each asset to a decimal amount of its base units,
	// below 2^64. An asset that it doesn't name can't be spent, so an empty map
	// forbids all spending.
	Spend map[string]string
}

// mostCalls is the largest count that every JSON reader keeps exact.
const mostCalls = 1<<53 - 1

// profile is the remit claim.
type profile struct {
	principal, request, agent, correlation string
	budget                                 Budget
}

func (p *profile) names() map[string]*string {
	return map[string]*string{"principal": &p.principal, "request": &p.request, "agent": &p.agent, "correlation": &p.correlation}
}

// encode returns the claim, or nil if it would be empty.
func (p profile) encode() (jsontext.Value, error) {
	claim, budget := map[string]any{}, map[string]any{}
	for member, name := range p.names() {
		if *name != "" {
			claim[member] = *name
		}
	}
	if p.budget.Calls != nil {
		budget["calls"] = *p.budget.Calls
	}
	if p.budget.Spend != nil {
		budget["spend"] = p.budget.Spend
	}
	if len(budget) > 0 {
		claim["budget"] = budget
	}
	if len(claim) == 0 {
		return nil, nil
	}
	return json.Marshal(claim)
}

// decodeProfile refuses a member that it doesn't know, which may be a restriction.
func decodeProfile(claim jsontext.Value) (p profile, err error) {
	if claim == nil {
		return p, nil
	}
	names := p.names()
	err = eachMember("remit", claim, func(member string, value jsontext.Value) (err error) {
		switch name := names[member]; {
		case member == "budget":
			p.budget, err = decodeBudget(value)
			return err
		case name == nil:
			return fmt.Errorf("remit has an unknown member %s", quote.String(member))
		case !readString(value, name):
			return fmt.Errorf("remit.%s must be a string", member)
		default:
			return checkName(member, *name)
		}
	})
	return p, err
}

func decodeBudget(claim jsontext.Value) (b Budget, err error) {
	err = eachMember("remit.budget", claim, func(kind string, value jsontext.Value) (err error) {
		switch kind {
		case "calls":
			calls, err := strconv.ParseUint(string(value), 10, 64)
			if err != nil || calls > mostCalls {
				return errors.New("the budget of calls must be a whole number from 0 to 2^53-1")
			}
			b.Calls = new(int64(calls))
			return nil
		case "spend":
			b.Spend, err = decodeSpend(value)
			return err
		}
		return reason.BudgetUnsupported.Errorf("a budget of %s can't be enforced; the kinds are calls and spend", quote.String(kind))
	})
	return b, err
}

func decodeSpend(claim jsontext.Value) (map[string]string, error) {
	spend := map[string]string{}
	return spend, eachMember("remit.budget.spend", claim, func(asset string, value jsontext.Value) error {
		var amount string
		if asset == "" {
			return errors.New("the budget names an empty asset")
		}
		if !readString(value, &amount) || !isAmount(amount) {
			return fmt.Errorf("the budget of %s must be a string of digits below 2^64, with no leading zero", quote.Name(asset))
		}
		spend[asset] = amount
		return checkName("an asset", asset)
	})
}

func isAmount(text string) bool {
	amount, err := strconv.ParseUint(text, 10, 64)
	return err == nil && strconv.FormatUint(amount, 10) == text
}

// eachMember visits an object's members in order of name, so that a token with
// two faults always gets the same refusal.
func eachMember(claim string, object jsontext.Value, visit func(string, jsontext.Value) error) error {
	var members map[string]jsontext.Value
	if object.Kind() != '{' || json.Unmarshal(object, &members) != nil {
		return fmt.Errorf("%s must be an object", claim)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if err := visit(name, members[name]); err != nil {
			return err
		}
	}
	return nil
}

// contains refuses a descendant's budget that claims more than b, the budget at hop.
func (b Budget) contains(other Budget, hop int) error {
	if b.Calls != nil && other.Calls != nil && *other.Calls > *b.Calls {
		return reason.ScopeWidened.Errorf("a budget of %d calls is more than the %d at hop %d", *other.Calls, *b.Calls, hop)
	}
	if b.Spend == nil {
		return nil
	}
	for _, asset := range slices.Sorted(maps.Keys(other.Spend)) {
		ours, theirs := b.Spend[asset], other.Spend[asset]
		if ours == "" {
			return reason.ScopeWidened.Errorf("the budget names %s, which hop %d may not spend", quote.Name(asset), hop)
		}
		// Amounts have no leading zeros, so the longer is the larger.
		if len(theirs) > len(ours) || len(theirs) == len(ours) && theirs > ours {
			return reason.ScopeWidened.Errorf("a budget of %s %s is more than the %s at hop %d", theirs, quote.Name(asset), ours, hop)
		}
	}
	return nil
}
