package route

import (
	"strconv"
	"testing"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/queue"
)

func TestANewBindingTakesOnlyItsOwnShareByWeight(t *testing.T) {
	p := newTopology()
	p.declare("x", catalog.ConsistentHash, nil)
	p.bind(catalog.Binding{Source: "x", Queue: 1, Key: "1"}, catalog.Binding{Source: "x", Queue: 2, Key: "1"})
	var before [2000]ident.Queue
	for i := range before {
		before[i] = p.route("x", strconv.Itoa(i), nil)[0]
	}
	p.bind(catalog.Binding{Source: "x", Queue: 3, Key: "6"})
	moved := 0
	for i, old := range before {
		if now := p.route("x", strconv.Itoa(i), nil)[0]; now == 3 {
			moved++
		} else if now != old {
			t.Fatalf("key %d moved from %d to %d", i, old, now)
		}
	}
	if moved < 1400 || moved > 1600 {
		t.Errorf("%d keys moved, want about 1500", moved)
	}
}

func TestADelayedExchangeHoldsOnlyPositiveDelays(t *testing.T) {
	p := newTopology()
	p.declare("x", catalog.Delayed, field.Table{}.With(catalog.DelayedType, field.String("fanout")))
	p.bind(catalog.Binding{Source: "x", Queue: 1})
	p.expect(t, "x", "k", field.Table{}.With(queue.DelayHeader, field.String("5")), 5)
	p.expect(t, "x", "k", field.Table{}.With(queue.DelayHeader, field.Int(-5)), 1)
	p.expect(t, "", "amq.delayed.x", nil)
}
