package cli

import (
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
)

func TestAQueueMissesItsGoalOnlyIfItIsElsewhereThanPlanned(t *testing.T) {
	name := schema.QueueName{Name: "orders", Vhost: "/"}
	moves := []schema.Move{{QueueName: name, To: "n2", Owner: true}, {QueueName: name, From: "n1", To: "n3"}}
	on := func(nodes ...string) []schema.Queue {
		return []schema.Queue{{Name: name.Name, Vhost: name.Vhost, Node: nodes[0], Members: nodes}}
	}
	for what, c := range map[string]struct {
		earlier, plan []schema.Move
		queues        []schema.Queue
		missed        int
	}{
		"as planned":             {nil, moves, on("n2", "n3"), 0},
		"deleted":                {nil, moves, nil, 0},
		"another owner":          {nil, moves, on("n3", "n2"), 1},
		"the old copy stays":     {nil, moves, on("n2", "n1", "n3"), 1},
		"an earlier move missed": {moves, nil, on("n2", "n1"), 1},
		"an earlier owner":       {moves, nil, on("n3", "n2"), 0},
	} {
		if missed := missedGoals(c.earlier, c.plan, c.queues); len(missed) != c.missed {
			t.Errorf("%s: missed %v, want %d", what, missed, c.missed)
		}
	}
}
