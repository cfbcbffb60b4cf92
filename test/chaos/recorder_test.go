//go:build chaos

package chaos_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/chaos"
	"github.com/warrenmq/warren/test/harness"
)

const timelineName = "timeline.txt"

// recorder keeps the history, which its lock guards, and writes the timeline as it happens.
type recorder struct {
	sync.Mutex
	history  chaos.History
	began    time.Time
	timeline *os.File
}

func newRecorder(t *testing.T, directory string) *recorder {
	timeline, err := os.Create(filepath.Join(directory, timelineName))
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, timeline.Close()) })
	return &recorder{began: time.Now(), timeline: timeline}
}

func (r *recorder) now() chaos.Moment { return chaos.Moment(time.Since(r.began).Milliseconds()) }

func (r *recorder) with(use func(*chaos.History)) {
	r.Lock()
	defer r.Unlock()
	use(&r.history)
}

// note gives both the time of the nodes' logs and that of the history.
func (r *recorder) note(format string, arguments ...any) {
	_, err := fmt.Fprintf(r.timeline, "%s %9v %s\n", time.Now().Format("15:04:05.000"), r.now(), fmt.Sprintf(format, arguments...))
	must(err)
}

// fault records one that has just ended.
func (r *recorder) fault(kind chaos.Kind, from chaos.Moment, nodes ...*harness.Node) {
	fault := chaos.Fault{Kind: kind, Span: chaos.Span{From: from, To: r.now()}, Nodes: names(nodes)}
	r.with(func(h *chaos.History) { h.Faults = append(h.Faults, fault) })
}

func names(nodes []*harness.Node) (names []string) {
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names
}
