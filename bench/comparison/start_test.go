//go:build linux

package main

import (
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/internal/cli/perf"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/test/harness"
)

func buildWarren(t *testing.T) warren {
	binary := filepath.Join(t.TempDir(), "warren")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "../../cmd/warren").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return warren(binary)
}

func TestStartsOfARealNode(t *testing.T) {
	b := &bench{settings: &settings{rounds: 1, scale: 0.0001, firstPort: 31000}, workspace: t.TempDir(), ours: buildWarren(t), theirs: unlaunchable{}}

	t.Run("are tabled beside their limits", func(t *testing.T) {
		var table strings.Builder
		if err := b.starts(t.Context(), &table); !errors.Is(err, errRunsFailed) {
			t.Errorf("got %v", err)
		}
		// The times and their verdicts depend on the machine.
		general := regexp.MustCompile(`(?:[\d.]+ m?s)( \| +failed \| +[\d.]+ m?s) (?:met|short)`).ReplaceAllString(table.String(), "TIME$1 VERDICT")
		expectLines(t, general,
			"| empty | 0 | TIME | failed | 300 ms VERDICT |",
			"| messages | 1,000 | TIME | failed | 2.00 s VERDICT |",
			"| queues | 10 | TIME | failed | 5.00 s VERDICT |",
			"empty on RabbitMQ: no Erlang")
	})

	// Beside what the row adds, the node gets one queue beforehand and a message from the timed run, which declares a queue only on an empty node.
	type held struct{ queues, messages int }
	for index, want := range []held{{1, 1}, {2, 21}, {21, 1}} {
		r := startRows[index]
		r.count = 20
		t.Run("find what is left for "+r.name, func(t *testing.T) {
			c := &rig.Cluster{Directory: t.TempDir(), NextPort: b.firstPort}
			defer c.Stop()
			harness.Check(t, b.ours.launch(t.Context(), c, 1))
			node, first := c.Nodes[0], c.Nodes[0].Process
			connection, err := client.Dial(t.Context(), node.URL(), client.Options{})
			harness.Check(t, err)
			harness.Check(t, errors.Join(perf.Declare(connection, "earlier", "", 1), connection.Close()))

			took, err := r.run(t.Context(), r.name, b.ours, c)
			harness.Check(t, errors.Join(err, c.Exited()))
			if took <= 0 || node.Process == first {
				t.Fatalf("timed %g ns, of process %d after %d", took, node.ID(), first.ID())
			}
			harness.Eventually(t, func() error {
				var queues []struct{ Messages int }
				err := node.Get(t.Context(), "/api/queues", &queues)
				got := held{queues: len(queues)}
				for _, queue := range queues {
					got.messages += queue.Messages
				}
				if err == nil && got != want {
					err = fmt.Errorf("the node holds %+v, want %+v", got, want)
				}
				return err
			})
		})
	}

	for name, test := range map[string]struct {
		loss func(queue string) codec.Method
		// queue is 0 or 1; the confirm is on the latter.
		queue int
		want  string
	}{
		"messages":       {func(queue string) codec.Method { return &codec.QueuePurge{Queue: queue} }, 0, "confirmed 21 messages but holds 11"},
		"a queue":        {func(queue string) codec.Method { return &codec.QueueDelete{Queue: queue} }, 0, "NOT_FOUND"},
		"the last queue": {func(queue string) codec.Method { return &codec.QueueDelete{Queue: queue} }, 1, "NOT_FOUND"},
	} {
		t.Run("fail after the loss of "+name, func(t *testing.T) {
			c := &rig.Cluster{Directory: t.TempDir(), NextPort: b.firstPort}
			defer c.Stop()
			harness.Check(t, b.ours.launch(t.Context(), c, 1))
			node, backlog := c.Nodes[0], standardRow(t, "backlog")
			backlog.workload.Queues, backlog.workload.Messages, backlog.workload.Settle = 2, 20, 0
			filled, err := backlog.run(t.Context(), name, b.ours, c)
			harness.Check(t, err)

			var queues []struct{ Name string }
			harness.Check(t, node.Get(t.Context(), "/api/queues", &queues))
			connection, err := client.Dial(t.Context(), node.URL(), client.Options{})
			harness.Check(t, err)
			_, err = connection.Call(test.loss(queues[test.queue].Name))
			harness.Check(t, errors.Join(err, connection.Close()))

			start, err := perf.Find("start")
			harness.Check(t, err)
			_, err = perf.Run(t.Context(), start, perf.Options{Nodes: []*url.URL{node.URL()}, Earlier: filled.Kept})
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}
