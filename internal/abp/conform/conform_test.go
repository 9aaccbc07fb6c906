package conform

import (
	"os"
	"testing"

	"github.com/remit/remit/internal/testenv"
)

func TestCorpus(t *testing.T) {
	c, err := Load(os.DirFS(testenv.Shared(t, "blueprint/corpus-604")))
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range c.Run().Disagreements {
		t.Error(d)
	}
}
