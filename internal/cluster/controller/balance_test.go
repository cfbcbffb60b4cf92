package controller_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// crowd has the owner of queue 1 own three more queues, until the controller has had its say. It reports whether queue 1 changed hands.
func (c *cluster) crowd() bool {
	before := c.Queue(1)
	for i := range 3 {
		definition := catalog.Definition{Vhost: catalog.DefaultVhost, Name: fmt.Sprint("passing", i)}
		c.do(catalog.Command{DeclareQueue: &catalog.DeclareQueue{Definition: definition, Home: before.Owner}})
	}
	c.settle()
	for _, queue := range c.Queues() {
		if queue.ID != 1 {
			c.do(catalog.Command{DeleteQueue: &catalog.DeleteQueue{Queue: queue.ID}})
		}
	}
	c.changed = nil
	return c.Queue(1).Owner != before.Owner
}

func TestQueuesThatComeAndGoDoNotTossAnotherToAndFro(t *testing.T) {
	for name, relief := range map[string]func(*cluster){
		"time passes":    func(c *cluster) { c.Run(10 * time.Minute) },
		"a node changes": func(c *cluster) { c.drain(ident.Node(3), true) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "", "", "")
			c.declare(2)
			for round := range 6 {
				if changed := c.crowd(); changed != (round < 2) {
					t.Fatalf("round %d: the queue changed hands: %v", round, changed)
				}
			}
			if relief(c); !c.crowd() {
				t.Error("the queue never changes hands again")
			}
		})
	}
}
