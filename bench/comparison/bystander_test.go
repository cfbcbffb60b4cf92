//go:build linux

package main

import (
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/harness"
)

func TestABystanderOfARealNode(t *testing.T) {
	t.Parallel()
	b := &bench{settings: &settings{rounds: 1, scale: 0.1, firstPort: 31500, warmUp: standardWarmUp, duration: standardDuration}, workspace: t.TempDir(), ours: buildWarren(t)}
	chosen, err := b.selectLoads([]string{"cc-chain"}, 1)
	harness.Check(t, err)
	const stall = 300 * time.Millisecond
	chosen = append(chosen, load{name: "stall", prepare: func(n *neighbour) func() {
		return func() {
			n.check(syscall.Kill(n.node().ID(), syscall.SIGSTOP))
			time.Sleep(stall)
			n.check(syscall.Kill(n.node().ID(), syscall.SIGCONT))
		}
	}})
	var table strings.Builder
	harness.Check(t, b.bystander(t.Context(), chosen, 1, &table))
	for _, want := range []string{`\| stall .* MB \| +no \|.* 100 ms missed \|`, `cc-chain on Warren: the load was refused: .*406`} {
		if !regexp.MustCompile(want).MatchString(table.String()) {
			t.Errorf("no %s in\n%s", want, &table)
		}
	}
}
