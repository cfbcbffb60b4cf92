package catalog_test

import (
	"bytes"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// The twin loads a snapshot now and then, as a member that lags does.
func TestSweepsBringEveryQueueItsPoliciesOnEveryMember(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, twin, model := newCluster(t), newCluster(t), policies{}
		both := func(command catalog.Command) {
			for _, each := range []cluster{c, twin} {
				each.apply(catalog.Batch{Node: 1, Commands: []catalog.Command{command}})
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"policy": func(t *rapid.T) {
				command := drawPolicy(t)
				if command.PutPolicy != nil {
					model[command.PutPolicy.PolicyName] = command.PutPolicy
				} else {
					delete(model, *command.DeletePolicy)
				}
				if oneOf(t, "gradual", true, true, false) {
					command = c.Gradually(command)
				}
				both(command)
			},
			"declare": func(t *rapid.T) {
				both(declareQueue(oneOf(t, "name", "a", "ab", "b", "ba", "d"), catalog.Connection{}))
			},
			"delete": func(t *rapid.T) {
				if queues := c.Queues(); len(queues) > 0 {
					both(catalog.Command{DeleteQueue: &catalog.DeleteQueue{Queue: oneOf(t, "queue", queues...).ID}})
				}
			},
			"describe": func(*rapid.T) { both(catalog.Command{PutVhost: &catalog.VhostRecord{Name: vhost}}) },
			"step": func(t *rapid.T) {
				both(catalog.Command{Rematch: &catalog.Rematch{Vhost: vhost, Queues: oneOf(t, "queues", 1, 2)}})
			},
			"finish": func(*rapid.T) {
				for upTo := c.Index(); c.Vhost(vhost).Sweep != nil; {
					step, due := c.Rematch(upTo)
					if !due {
						t.Fatal("a sweep has no next step")
					}
					both(step)
				}
			},
			"restore": func(*rapid.T) { twin.restore(twin.Snapshot().Encode()) },
			"": func(t *rapid.T) {
				if ours, theirs := c.Snapshot().Encode(), twin.Snapshot().Encode(); !bytes.Equal(ours, theirs) {
					t.Fatalf("the members differ:\n%s\n%s", ours, theirs)
				}
				for _, queue := range c.Queues() {
					if c.Vhost(vhost).Sweep == nil {
						model.check(t, queue.Name, catalog.ToClassicQueues, queue.Applied)
					}
				}
			},
		})
	})
}

func TestNoStepOfASweepChangesManyQueuesAndLaterPoliciesDoNotProlongTheWait(t *testing.T) {
	const queues = 5000
	c := newCluster(t)
	for i := range queues {
		c.expect(catalog.Done, declareQueue(strconv.Itoa(i), catalog.Connection{}))
	}
	c.TakeChanges()
	c.expect(catalog.Done, c.Gradually(putPolicy("p", "", "max-length", 1)))
	upTo, changed := c.Index(), 0
	for step, due := c.Rematch(upTo); due; step, due = c.Rematch(upTo) {
		c.expect(catalog.Done, step)
		count := len(c.TakeChanges().Queues)
		if changed += count; count == 0 || count > queues/2 {
			t.Fatalf("a step has changed %d queues", count)
		}
		c.expect(catalog.Done, c.Gradually(putPolicy("other", "^x", "max-length", 2)))
	}
	if changed != queues {
		t.Errorf("%d queues have changed, want %d", changed, queues)
	}
}
