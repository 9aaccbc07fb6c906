package evidence

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
)

func TestSpillIsAMap(t *testing.T) {
	s := newSpill()
	defer s.close()
	s.mostBytes, s.buckets = 2000, 4
	want, random := map[string]string{}, rand.New(rand.NewPCG(1, 2))
	for step := range 20_000 {
		name := fmt.Sprint(random.IntN(3000))
		value, known := want[name]
		if got, found := s.get(s.key(name)); found != known || string(got) != value || s.err != nil {
			t.Fatalf("step %d: %s is %q, %v, %v; want %q, %v", step, name, got, found, s.err, value, known)
		}
		if step%2 == 0 {
			want[name] = strings.Repeat(fmt.Sprint(step), random.IntN(4))
			s.put(s.key(name), []byte(want[name]))
		}
	}
	if len(s.disk.buckets) < 1000 || len(s.recent) > 20 {
		t.Errorf("%d buckets, and %d keys in memory", len(s.disk.buckets), len(s.recent))
	}
	if s.key("a", "bc") == s.key("ab", "c") {
		t.Error("parts run together")
	}
}

func TestSpillReportsAFullDisk(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	t.Setenv("TMPDIR", absent)
	t.Setenv("TMP", absent)
	s := newSpill()
	defer s.close()
	s.mostBytes = 1
	if s.put(s.key("a"), nil); s.err == nil {
		t.Error("no error without a temporary directory")
	}
}
