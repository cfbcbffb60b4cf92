package store

import "sync"

// largeReads lets one shard at a time read more than a window: a large block, or all of a damaged segment.
// If all read at once, a node would need memory for a largest message for each of its shards.
type largeReads struct {
	mutex sync.Mutex
	// The first of line is under way. A subqueue has at most one in it.
	line []largeRead
}

type largeRead struct {
	shard *shard
	start func()
}

// join runs start on the shard when all earlier reads have left.
func (r *largeReads) join(h *shard, start func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.line = append(r.line, largeRead{h, start}); len(r.line) == 1 {
		h.loop.Post(h.loop, start)
	}
}

// leave ends the read that is under way. Any shard may call it.
func (r *largeReads) leave(from *shard) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.line[0], r.line = (largeRead{}), r.line[1:]; len(r.line) > 0 {
		from.loop.Post(r.line[0].shard.loop, r.line[0].start)
	}
}
