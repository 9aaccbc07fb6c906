package conform

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/abp/wire"
)

// Results are an implementation's answers to a corpus.
type Results struct {
	corpus  *Corpus
	answers []wire.Object // one for each case
	// Disagreements explains each answer that is not the expected one.
	Disagreements []string
}

// Run answers every case with this implementation.
func (c *Corpus) Run() *Results {
	results := &Results{corpus: c}
	for _, k := range c.Cases {
		results.add(k, c.Execute(k.Surface, k.Input), nil)
	}
	return results
}

// add judges an answer by what the case expects and, if it is not nil, by the complete result.
func (r *Results) add(k Case, answer, complete wire.Object) {
	r.answers = append(r.answers, answer)
	switch {
	case !k.Agrees(answer):
		r.Disagreements = append(r.Disagreements, difference(k.ID, k.Expected, answer))
	case complete != nil && !wire.Equal(answer, complete):
		r.Disagreements = append(r.Disagreements, difference(k.ID+" (beyond what it pins, by remit's own result)", complete, answer))
	}
}

func difference(id string, want, got any) string {
	const most = 300
	return fmt.Sprintf("%s: expected %.*s, got %.*s", id, most, wire.Canonical(want), most, wire.Canonical(got))
}

// Agrees reports whether a result has every field that the case pins.
func (k Case) Agrees(result wire.Object) bool {
	for name, want := range k.Expected {
		got, present := result[name]
		// Older cases give bytes as text, where a result has base64url.
		text, isText := want.(string)
		asBytes := isText && (name == "decoded" || name == "encoded" || name == "canonical") && got == wire.Base64([]byte(text))
		if !present || !asBytes && !wire.Equal(want, got) {
			return false
		}
	}
	return true
}

// Report returns the protocol's summary.
func (r *Results) Report() []byte {
	total, disagreed := len(r.answers), len(r.Disagreements)
	return wire.Canonical(wire.Object{
		"format": formatPrefix + "report", "corpus_digest": r.corpus.Digest,
		"total": total, "agreed": total - disagreed, "disagreed": disagreed,
		"agreement": disagreed == 0, "exit_status": min(disagreed, 1),
	})
}

// Document returns the canonical results document.
func (r *Results) Document() []byte { return wire.Canonical(r.document()) }

func (r *Results) document() wire.Object {
	rows := make(wire.Array, len(r.answers))
	for i, k := range r.corpus.Cases {
		rows[i] = wire.Object{"id": k.ID, "surface": k.Surface, "result": r.answers[i]}
	}
	return wire.Object{
		"format": formatPrefix + "results", "corpus_digest": r.corpus.Digest, "registry_digest": r.corpus.RegistryDigest, "results": rows,
	}
}

// Compare explains, row by row, how a certified results document differs from
// these results. It returns nothing only if the two are the same bytes.
func (r *Results) Compare(certified []byte) (differences []string, err error) {
	theirs, err := wire.Decode(certified, roomy)
	if err != nil {
		return nil, err
	}
	ours := r.document()
	if wire.Get[string](theirs, "format") != ours["format"] {
		return nil, errors.New("this is not a conformance results document")
	}
	for _, name := range []string{"corpus_digest", "registry_digest"} {
		if want := wire.Get[any](theirs, name); !wire.Equal(want, ours[name]) {
			differences = append(differences, difference(name, want, ours[name]))
		}
	}
	unmatched := map[string]any{}
	for _, row := range wire.Get[wire.Array](theirs, "results") {
		unmatched[wire.Get[string](row, "id")] = wire.Get[any](row, "result")
	}
	for i, k := range r.corpus.Cases {
		if want, ok := unmatched[k.ID]; !ok {
			differences = append(differences, k.ID+": the certified document has no such row")
		} else if !wire.Equal(want, r.answers[i]) {
			differences = append(differences, difference(k.ID, want, r.answers[i]))
		}
		delete(unmatched, k.ID)
	}
	for _, id := range wire.Names(unmatched) {
		differences = append(differences, id+": the corpus has no such case")
	}
	if differences == nil && !slices.Equal(certified, wire.Canonical(ours)) {
		differences = []string{"every result agrees, but the bytes differ: the document has been reformatted, reordered or added to"}
	}
	return differences, nil
}

// A Claimant says which implementation produced results, where and when.
type Claimant struct{ Implementation, Version, SourceURL, Platform, Date string }

// Check refuses a claim that could not be made for the corpus, whatever the results.
func (who Claimant) Check(c *Corpus) error {
	if slices.Contains([]string{who.Implementation, who.Version, who.SourceURL, who.Platform}, "") {
		return errors.New("a claim needs the implementation's name, version, source and platform")
	}
	if _, err := time.Parse(time.DateOnly, who.Date); err != nil {
		return errors.New("a claim's date is written like 2026-01-31")
	}
	if !c.Certified() {
		return errors.New("a claim needs the corpus of a release")
	}
	return nil
}

// Claim returns the unsigned claim that the results conform.
func (r *Results) Claim(who Claimant) ([]byte, error) {
	if err := who.Check(r.corpus); err != nil {
		return nil, err
	}
	if len(r.Disagreements) > 0 {
		return nil, errors.New("a claim needs agreement on every case")
	}
	return wire.Canonical(wire.Object{
		"format": formatPrefix + "claim", "implementation": who.Implementation, "version": who.Version,
		"source_url": who.SourceURL, "platform": who.Platform, "date": who.Date,
		"corpus_digest": r.corpus.Digest, "registry_digest": r.corpus.RegistryDigest,
		"results_digest": wire.Tag(sha256.Sum256(r.Document())),
	}), nil
}
