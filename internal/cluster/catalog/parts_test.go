package catalog_test

import (
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

func (c cluster) declareParts(parts int, durable bool) {
	c.t.Helper()
	c.expect(catalog.Done, (&catalog.DeclareQueue{Definition: catalog.Definition{Vhost: vhost, Name: "parts", Durable: durable, Partitions: parts}}).Command())
}

func (c cluster) parts() []*catalog.Queue { return c.Parts(c.Vhost(vhost).Queue("parts")) }

func TestANewPartWaitsUntilEveryOlderOneIsCleared(t *testing.T) {
	c := newCluster(t)
	c.declareParts(2, true)
	c.expect(catalog.Done, putPolicy("more", "parts", "partitions", 3))
	step := func(part int) *catalog.Raise { return &catalog.Raise{Queue: c.parts()[part].ID, Parts: 3} }

	c.expectFrom(1, catalog.Done, catalog.Command{Switched: step(0)})
	c.expect(catalog.Outdated, catalog.Command{Cleared: step(0)})
	c.expectFrom(2, catalog.Done, catalog.Command{Switched: step(0)})
	for part := range 2 {
		if !c.parts()[2].Waits() {
			t.Fatalf("the new part delivers with %d old ones cleared", part)
		}
		c.Restore(c.Snapshot())
		c.expect(catalog.Done, catalog.Command{Cleared: step(part)})
	}
	if c.parts()[2].Waits() || len(c.RaisingQueues()) > 0 {
		t.Errorf("the raise has not ended: %+v", c.parts()[0].Part)
	}
}

func TestARaiseDoesNotWaitForALostNode(t *testing.T) {
	c := newCluster(t)
	c.declareParts(2, true)
	c.expect(catalog.Done, putPolicy("more", "parts", "partitions", 3))
	c.expectFrom(1, catalog.Done, catalog.Command{Switched: &catalog.Raise{Queue: c.parts()[0].ID, Parts: 3}})
	c.expect(catalog.Done, c.verdict(2, catalog.Lost))
	if !c.parts()[0].MustClear() {
		t.Errorf("the first part is not fenced: %+v", c.parts()[0].Part)
	}
}

func TestAPartThatIsNotDurableBeginsAgainElsewhere(t *testing.T) {
	c := newCluster(t)
	c.declareParts(4, false)
	c.expect(catalog.Done, c.verdict(2, catalog.Lost))
	if parts := c.parts(); len(parts) != 4 || slices.ContainsFunc(parts, func(part *catalog.Queue) bool { return part.Owner != ident.Node(1) || c.Down(part) }) {
		t.Errorf("the parts are %+v", parts)
	}
	c.register(1)
	if names := c.queueNames(); names != "[]" {
		t.Errorf("with all of its nodes gone, %s is left", names)
	}
}

func TestAConditionalDeleteFailsOnceAnyPartHasChanged(t *testing.T) {
	c := newCluster(t)
	c.declareParts(2, true)
	checked := func() catalog.Command {
		parts := c.parts()
		return catalog.Command{DeleteQueue: &catalog.DeleteQueue{Queue: parts[0].ID, IfEmpty: true, Versions: []uint64{parts[0].Version, parts[1].Version}}}
	}
	stale := checked()
	c.register(c.parts()[1].Owner)
	c.expect(catalog.Outdated, stale)
	c.expect(catalog.Done, checked())
	if names := c.queueNames(); names != "[]" {
		t.Errorf("%s is left", names)
	}
}
