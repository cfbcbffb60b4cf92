//go:build chaos

package chaos_test

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/harness"
)

var (
	seedFlag     = flag.Uint64("chaos.seed", 0, "the seed of the faults; 0 draws one")
	durationFlag = flag.Duration("chaos.duration", 5*time.Minute, "how long to begin new rounds of faults")
	rateFlag     = flag.Int("chaos.rate", 2000, "publishes each second, in all")
)

// settings are what the process inside the namespace is told.
type settings struct {
	Seed      uint64
	Duration  time.Duration
	Rate      int
	Directory string
}

func TestChaos(t *testing.T) {
	harness.Isolate(t, func() string { return prepare(t) }, func(prepared string) {
		var s settings
		harness.Check(t, json.Unmarshal([]byte(prepared), &s))
		r := startRun(t, s)
		r.play()

		history := &r.record.history
		t.Logf("seed %d, %v\n%s", s.Seed, r.record.now(), history.Summary())
		for rule, breach := range history.Check() {
			t.Errorf("%s, %d times:\n%s", rule, breach.Count, strings.Join(breach.Examples, "\n"))
		}
	})
}

func prepare(t *testing.T) string {
	s := settings{*seedFlag, *durationFlag, *rateFlag, filepath.Join(t.TempDir(), "run")}
	if s.Seed == 0 {
		s.Seed = 1 + rand.Uint64N(1_000_000)
	}
	harness.Check(t, os.Mkdir(s.Directory, 0o700))
	t.Logf("seed %d; to follow the run: tail -f %s", s.Seed, filepath.Join(s.Directory, timelineName))
	t.Cleanup(func() {
		if t.Failed() {
			kept := filepath.Join(lastingDirectory, fmt.Sprintf("warren-chaos-%d-%d", s.Seed, time.Now().Unix()))
			harness.Check(t, os.Rename(s.Directory, kept))
			t.Logf("the timeline, the history, and the nodes' logs and data are in %s", kept)
		}
	})
	encoded, err := json.Marshal(s)
	harness.Check(t, err)
	return string(encoded)
}

func (r *run) saveEvidence() {
	if !r.t.Failed() {
		return
	}
	for _, node := range r.nodes {
		harness.Check(r.t, os.WriteFile(filepath.Join(r.Directory, node.Name+".log"), []byte(node.Logs()), 0o600))
	}
	file, err := os.Create(filepath.Join(r.Directory, "history.txt.gz"))
	harness.Check(r.t, err)
	packed := gzip.NewWriter(file)
	r.record.Lock()
	defer r.record.Unlock()
	harness.Check(r.t, errors.Join(r.record.history.Print(packed), packed.Close(), file.Close()))
}
