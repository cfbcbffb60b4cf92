package catalog_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// A step is a line of a release's log: a snapshot to begin from, or an entry and what that release made of it.
type step struct {
	Snapshot, Batch json.RawMessage
	Index           catalog.Index
	Outcomes        []catalog.Outcome
	State           string
}

// In a cluster of mixed versions, each node applies the same entries. If this build drew other consequences from them
// than a release did, the nodes' catalogs would part in silence. So never change a log to make this test pass.
//
// Each file in testdata was written by the release of its name, with a recorder in Catalog.Apply, while that
// ran its own tests of the catalog, the controller and the simulation. It has the runs that add a kind of change.
func TestAReleasesLogGivesThatReleasesState(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.jsonl.gz")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %v, %v", paths, err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { replayRelease(t, path) })
	}
}

func replayRelease(t *testing.T, path string) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	packed, err := os.ReadFile(path)
	check(err)
	lines, err := gzip.NewReader(bytes.NewReader(packed))
	check(err)
	var c *catalog.Catalog
	for line, log := 1, json.NewDecoder(lines); log.More(); line++ {
		var s step
		if check(log.Decode(&s)); s.Snapshot != nil {
			snapshot, err := catalog.Decode[catalog.Snapshot](s.Snapshot)
			check(err)
			c = catalog.New()
			c.Restore(snapshot)
			continue
		}
		batch, err := catalog.Decode[catalog.Batch](s.Batch)
		check(err)
		var outcomes []catalog.Outcome
		c.Apply(s.Index, batch, func(_ uint64, outcome catalog.Outcome) { outcomes = append(outcomes, outcome) })
		state := c.Snapshot().Encode()
		hash, err := stateHash(state)
		if check(err); hash != s.State || !slices.Equal(outcomes, s.Outcomes) {
			t.Fatalf("line %d: %s has the outcomes %v, and had %v. The hash was %s, and is %s, of\n%s", line, s.Batch, outcomes, s.Outcomes, s.State, hash, state)
		}
	}
}

// stateHash begins the SHA-256 of a snapshot in compact JSON, with sorted keys, and without its protocol or any empty value.
func stateHash(snapshot []byte) (string, error) {
	var state map[string]any
	in := json.NewDecoder(bytes.NewReader(snapshot))
	in.UseNumber()
	if err := in.Decode(&state); err != nil {
		return "", err
	}
	delete(state, "protocol")
	prune(state)
	var text bytes.Buffer
	out := json.NewEncoder(&text)
	out.SetEscapeHTML(false)
	err := out.Encode(state)
	sum := sha256.Sum256(bytes.TrimSpace(text.Bytes()))
	return hex.EncodeToString(sum[:8]), err
}

// prune reports whether a value was empty.
func prune(value any) (empty bool) {
	switch value := value.(type) {
	case map[string]any:
		empty = len(value) == 0
		maps.DeleteFunc(value, func(_ string, inner any) bool { return prune(inner) })
		return empty
	case []any:
		for _, element := range value {
			prune(element)
		}
		return len(value) == 0
	default:
		return value == nil
	}
}
