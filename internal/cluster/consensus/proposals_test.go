package consensus

import (
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/cluster/catalog"
)

func TestACommandWaitsUntilEveryMemberKnowsIt(t *testing.T) {
	c := startAlone(t, &MemoryDisk{}, &catalog.Snapshot{Index: 1, LastBoot: 2, Members: []*catalog.Member{
		{ID: 1, Name: "upgraded", Boot: 1, Token: 1, Health: catalog.Running, Protocol: catalog.Protocol},
		{ID: 2, Name: "older", Boot: 2, Token: 2, Health: catalog.Lost, Protocol: catalog.Protocol - 1},
	}})
	var answers []string
	answer := func(name string, want catalog.Outcome) func(catalog.Outcome) {
		return func(got catalog.Outcome) {
			if answers = append(answers, name); got != want {
				t.Errorf("%s has outcome %d, want %d", name, got, want)
			}
		}
	}
	expect := func(after time.Duration, want ...string) {
		t.Helper()
		if c.Run(after); !slices.Equal(answers, want) {
			t.Fatalf("answered are %q, want %q", answers, want)
		}
	}
	c.Do(func() {
		c.Insist(catalog.Command{Since: catalog.Protocol}, answer("patient", catalog.Done))
		c.Propose(catalog.Command{Since: catalog.Protocol}, answer("impatient", catalog.Unspoken))
		c.Propose(catalog.Command{}, answer("known", catalog.Done))
	})
	expect(testTimeout-time.Second, "known")
	expect(time.Minute, "known", "impatient")

	upgrade := catalog.Command{Register: &catalog.Register{Previous: 2, Token: 3, Protocol: catalog.Protocol}}
	c.Do(func() { c.propose(&catalog.Batch{Node: 2, Commands: []catalog.Command{upgrade}}) })
	expect(time.Second, "known", "impatient", "patient")
}
