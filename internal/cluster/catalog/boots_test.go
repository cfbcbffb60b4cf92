package catalog_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// Command n declares a queue of its own, and ids rise, so the queues list what has applied, in order.
func numbered(node ident.Node, boot ident.Boot, first, count uint64) catalog.Batch {
	batch := catalog.Batch{Node: node, Boot: boot, First: first}
	for i := range count {
		batch.Commands = append(batch.Commands, declareQueue(fmt.Sprint(boot, "-", first+i), catalog.Connection{}))
	}
	return batch
}

func TestCommandsApplyOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, applied := newCluster(t), map[ident.Node]uint64{}
		var names []string
		t.Repeat(map[string]func(*rapid.T){"propose": func(t *rapid.T) {
			// The batch may repeat commands, or come after one that was lost.
			node := ident.Node(rapid.IntRange(1, 2).Draw(t, "node"))
			first, count := rapid.Uint64Range(max(applied[node], 4)-3, applied[node]+3).Draw(t, "first"), rapid.Uint64Range(1, 5).Draw(t, "count")
			var want []result
			for first <= applied[node]+1 && applied[node]+1 < first+count {
				applied[node]++
				want, names = append(want, result{applied[node], catalog.Done}), append(names, fmt.Sprint(uint64(node), "-", applied[node]))
			}
			if got := c.apply(numbered(node, ident.Boot(node), first, count)); !slices.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
			if c.Sequence(node) != applied[node] || c.queueNames() != fmt.Sprint(names) {
				t.Fatalf("at number %d with queues %s, want %d with %v", c.Sequence(node), c.queueNames(), applied[node], names)
			}
		}})
	})
}

func TestCommandsEndWithTheirBoot(t *testing.T) {
	c := newCluster(t)
	c.apply(numbered(2, 2, 1, 1))
	c.expect(catalog.Done, c.verdict(2, catalog.Suspect))
	c.apply(numbered(2, 2, 2, 1))
	c.expect(catalog.Done, c.verdict(2, catalog.Lost))
	c.apply(numbered(2, 2, 3, 1))

	registration := c.registration(2)
	c.expectFrom(2, catalog.Done, registration)
	c.expectFrom(2, catalog.Outdated, registration)
	c.apply(numbered(2, 2, 1, 3))
	c.apply(numbered(2, 3, 1, 1))
	if got, want := c.queueNames(), "[2-1 2-2 3-1]"; got != want {
		t.Errorf("applied %s, want %s", got, want)
	}
}

func TestExclusiveQueuesGoWithTheirConnectionOrBoot(t *testing.T) {
	first := catalog.Connection{Boot: 2, Number: 1}
	for name, test := range map[string]struct {
		event    func(cluster) catalog.Command
		left     string
		bindings int
	}{
		"release": {func(cluster) catalog.Command { return catalog.Command{Release: &first} }, "[c elsewhere]", 2},
		"suspect": {func(c cluster) catalog.Command { return c.verdict(2, catalog.Suspect) }, "[a b c elsewhere]", 4},
		"lost":    {func(c cluster) catalog.Command { return c.verdict(2, catalog.Lost) }, "[elsewhere]", 1},
		"restart": {func(c cluster) catalog.Command { return c.registration(2) }, "[elsewhere]", 1},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.expectFrom(2, catalog.Done, declareQueue("a", first))
			c.expectFrom(2, catalog.Done, declareQueue("b", first))
			c.expectFrom(2, catalog.Done, declareQueue("c", catalog.Connection{Boot: 2, Number: 2}))
			c.expectFrom(1, catalog.Done, declareQueue("elsewhere", catalog.Connection{Boot: 1, Number: 1}))
			c.expectFrom(1, catalog.Outdated, declareQueue("a", catalog.Connection{Boot: 1, Number: 1}))
			for _, queue := range c.Queues() {
				if home := ident.Node(queue.Exclusive.Boot); queue.Owner != home || !slices.Equal(queue.Copies, []ident.Node{home}) {
					t.Errorf("%+v is not on its connection's node alone", queue)
				}
				c.expect(catalog.Done, catalog.Command{Bind: &catalog.Binding{Vhost: vhost, Source: "amq.fanout", Queue: queue.ID}})
			}

			c.expectFrom(2, catalog.Done, test.event(c))
			if bindings := len(c.Snapshot().Bindings); c.queueNames() != test.left || bindings != test.bindings {
				t.Errorf("%s are left with %d bindings, want %s with %d", c.queueNames(), bindings, test.left, test.bindings)
			}
		})
	}
}

func TestReleaseSparesAQueueThatTookOverTheName(t *testing.T) {
	c, connection := newCluster(t), catalog.Connection{Boot: 1, Number: 1}
	c.expect(catalog.Done, declareQueue("q", connection))
	c.expect(catalog.Done, declareQueue("other", connection))
	c.expect(catalog.Done, catalog.Command{DeleteQueue: &catalog.DeleteQueue{Queue: 1}})
	c.expect(catalog.Done, declareQueue("q", catalog.Connection{Boot: 1, Number: 2}))
	for range 2 {
		c.expect(catalog.Done, catalog.Command{Release: &connection})
		if q := c.Vhost(vhost).Queue("q"); c.queueNames() != "[q]" || q == nil || q.ID != 3 {
			t.Fatalf("%s are left, and q is %+v; want only the new q", c.queueNames(), q)
		}
	}
}

func TestJoiningUnderALostMembersNameReplacesIt(t *testing.T) {
	c := newCluster(t)
	c.expect(catalog.InUse, join(3, "n2"))
	c.expect(catalog.Done, c.verdict(2, catalog.Suspect))
	c.expect(catalog.InUse, join(3, "n2"))
	c.expect(catalog.Done, c.verdict(2, catalog.Lost))
	c.expect(catalog.Done, join(3, "n2"))
	if old, heir := c.Member(2), c.MemberNamed("n2"); old.Health != catalog.Removed || c.Name(2) != "n2" || heir.ID != 3 || heir.Health != catalog.Joining {
		t.Fatalf("the old member is %+v, and the name is with %+v", old, heir)
	}

	c.expect(catalog.InUse, join(4, "n2"))
	c.register(3)
	c.expect(catalog.Done, join(3, "n2"))
	if heir := c.Member(3); heir.Health != catalog.Running || len(c.Members()) != 3 {
		t.Errorf("a repeated join left %+v among %d members", heir, len(c.Members()))
	}

	// The replaced node has no way back.
	c.expect(catalog.InUse, join(2, "another name"))
	c.expectFrom(2, catalog.Outdated, c.registration(2))
	c.expect(catalog.Outdated, c.verdict(2, catalog.Running))
}

func TestANodeThatNeverStartedCanBeReplaced(t *testing.T) {
	c := newCluster(t)
	c.expect(catalog.Done, join(3, "n3"))
	c.expect(catalog.Outdated, c.verdict(3, catalog.Running))
	c.expect(catalog.Done, c.verdict(3, catalog.Lost))
	c.expect(catalog.Done, join(4, "n3"))
}
