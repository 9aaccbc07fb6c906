package evidence

import (
	"strings"
	"testing"
)

func traceOf(t *testing.T, l *testLog, tracer *Tracer) *Account {
	t.Helper()
	export := must(Open(l.export(Part{}).reader()))
	defer export.Close()
	if err := export.Trace(tracer); err != nil {
		t.Fatal(err)
	}
	return must(tracer.Account(export.Header, nil))
}

func TestTraceBuildsTheTree(t *testing.T) {
	l := newLog()
	l.allow().VerifiedAgents = []int{1}
	l.settle("e-0", Committed)
	l.deny().Chain = l.widened()
	l.deny().Chain = l.forged("U-21", "U-99")
	l.deny().Chain = nil
	l.deny().Request = "REQ-22"
	for _, op := range [][3]string{
		{"revoke", "key", publicOf("b").String()}, {"revoke", "principal", "U-21"},
		{"revoke", "token", l.chain[2].Digest()}, {"reinstate", "token", l.chain[2].Digest()},
	} {
		l.add(TypeOperation, &Operation{Action: op[0], Kind: op[1], Subject: op[2]})
	}

	account := traceOf(t, l, NewTracer("REQ-21"))
	if len(account.Traces) != 1 || account.Outcomes["deny"] != 3 || len(account.Traces[0].Unlinked) != 1 {
		t.Fatalf("got %+v", account)
	}
	a := account.Traces[0].Roots[0]
	b := a.Children[0]
	c, widened, swapped := b.Children[0], b.Children[1], b.Children[2]
	for claim, holds := range map[string]bool{
		"only b's name is verified":       !a.AgentVerified && b.AgentVerified && !c.AgentVerified,
		"the allow is under its leaf":     len(b.Calls) == 0 && len(c.Calls) == 1 && c.Calls[0].Outcomes[0].Settlement == Committed,
		"the widened hop is at fault":     strings.HasPrefix(widened.Fault, "scope_widened") && a.Fault+b.Fault+c.Fault == "",
		"the swapped hop is at fault":     strings.HasPrefix(swapped.Fault, "lineage_mismatch"),
		"revocations mark their subjects": a.Revocations[0].Kind == "principal" && b.Revocations[0].Kind == "key",
		"a reinstated token is unmarked":  len(c.Revocations) == 0,
	} {
		if !holds {
			t.Errorf("not so: %s", claim)
		}
	}
	if all := traceOf(t, l, NewTracer("")); len(all.Traces) != 3 || len(all.Traces[2].Others) != 4 {
		t.Errorf("the whole log gave %+v", all)
	}
}

func TestTraceCountsWhatItCannotDraw(t *testing.T) {
	tracer := NewTracer("")
	tracer.room = 5
	if account := traceOf(t, eightEntries(), tracer); account.Omitted != 3 || account.Outcomes[Allow] != 6 || len(tracer.calls) != 5 {
		t.Errorf("got %+v", account)
	}
}
