package host

import (
	"slices"
	"sync"

	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/queue/rpc"
)

// bulkCredit is what all shards have used of one node's credit for bulky messages.
// Shards that ask at the same instant may each overdraw it by a message.
type bulkCredit struct {
	mutex sync.Mutex
	used  int
	// waiting owners have found none left, and are in order.
	waiting []*owner
}

// admits puts the owner in line if it reports false.
func (c *bulkCredit) admits(o *owner) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.used >= rpc.BulkCredit && !slices.Contains(o.delivery.awaitsRoom, c) {
		o.delivery.awaitsRoom, c.waiting = append(o.delivery.awaitsRoom, c), append(c.waiting, o)
	}
	return c.used < rpc.BulkCredit
}

func (c *bulkCredit) hasRoom() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.used < rpc.BulkCredit
}

func (c *bulkCredit) take(bytes int) {
	if bytes > 0 {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.used += bytes
	}
}

// giveBack serves the waiting owners one after another, each on its own shard, until the credit is used up again.
func (c *bulkCredit) giveBack(from *loop.Loop, bytes int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.used = max(c.used-bytes, 0); len(c.waiting) == 0 || c.used >= rpc.BulkCredit {
		return
	}
	o := c.waiting[0]
	c.waiting[0], c.waiting = nil, c.waiting[1:]
	from.Post(o.host.loop, func() {
		o.delivery.awaitsRoom = slices.DeleteFunc(o.delivery.awaitsRoom, func(other *bulkCredit) bool { return other == c })
		o.work()
		c.giveBack(o.host.loop, 0)
	})
}
