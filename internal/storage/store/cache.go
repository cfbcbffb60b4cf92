package store

import (
	"container/list"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A subqueue keeps a few windows, so that requeued messages do not evict the head of its backlog.
const (
	windowsPerSubqueue = 3
	windowsPerStream   = 32
	blocksPerWindow    = 4
)

// A window is a stretch of a segment, read back into memory.
type window struct {
	subqueue *subqueue
	ids      message.Range
	blocks   []block
	data     []byte
	// The window ends at offset end of its segment.
	segment *segment
	end     int64
	place   *list.Element
	// number rises across all shards.
	number int64
}

// A cache has the windows of one shard's subqueues, oldest first. Those of all shards share one bound.
type cache struct {
	reader  *watchedWorker
	windows list.List
	// oldest is the number of the first window, or 0. Other shards read it.
	oldest atomic.Int64
	// failure is the last error that was logged, so that retries are not.
	failure string
}

func (k *cache) noteOldest() {
	if first := k.windows.Front(); first != nil {
		k.oldest.Store(first.Value.(*window).number)
	} else {
		k.oldest.Store(0)
	}
}

func (h *shard) evict(w *window) {
	h.cache.windows.Remove(w.place)
	h.cache.noteOldest()
	h.store.cached.Add(-int64(cap(w.data)))
	h.loop.Recycle(w.data)
	w.subqueue.windows = slices.DeleteFunc(w.subqueue.windows, func(other *window) bool { return other == w })
}

// keep calls trimmed, on any shard, once the node's windows fit again.
func (h *shard) keep(w *window, trimmed func(*shard)) {
	if l := w.subqueue; len(l.windows) == windowsPerStream || !l.streamed && len(l.windows) == windowsPerSubqueue {
		h.evict(w.subqueue.windows[0])
	}
	h.store.cached.Add(int64(cap(w.data)))
	w.number, w.place, w.subqueue.windows = h.store.loads.Add(1), h.cache.windows.PushBack(w), append(w.subqueue.windows, w)
	h.cache.noteOldest()
	h.trim(w.number, trimmed)
}

// trim evicts the node's oldest windows, of those before a new one, until the rest fit. If the oldest is another shard's, that one goes on.
func (h *shard) trim(before int64, done func(*shard)) {
	for s := h.store; s.cached.Load() > int64(s.options.Cache); {
		holder, oldest := h, before
		for _, other := range s.shards {
			if number := other.cache.oldest.Load(); number != 0 && number < oldest {
				holder, oldest = other, number
			}
		}
		if oldest == before {
			break
		} else if holder != h {
			h.loop.Post(holder.loop, func() { holder.trim(before, done) })
			return
		}
		h.evict(h.cache.windows.Front().Value.(*window))
	}
	done(h)
}

// load fetches the window that begins with a message.
func (c *Copy) load(l *subqueue, g *segment, id message.ID) {
	if l.loading {
		return
	}
	l.loading = true
	full := int64(blocksPerWindow * c.store.options.Block)
	read := segmentRead{number: g.number, length: g.length, size: full / int64(len(c.subqueues)), id: id, limit: full}
	if id >= g.resume.id {
		read.offset = g.resume.offset
	}
	for _, w := range l.windows {
		if w.segment == g && w.ids.End <= id {
			read.offset = max(read.offset, w.end) // each reader of a stream goes on from its own
		}
	}
	c.readWindow(l, g, g.ids, read, func(*shard) {})
}

// readWindow calls done once the memory that it has read into is freed, or within the cache's bound.
func (c *Copy) readWindow(l *subqueue, g *segment, ids message.Range, read segmentRead, done func(*shard)) {
	s, h, id, w := c.store, c.shard, read.id, &window{subqueue: l}
	var end int64
	var found *inspection
	var err error
	finish := func() {
		if l.loading = false; !c.dropped {
			s.observer.Readable(c.queue)
		}
	}
	h.cache.reader.Submit(func() {
		directory := s.options.Directory
		if w.blocks, w.data, end, err = read.run(directory); err == nil && (len(w.blocks) == 0 || w.blocks[0].ids.First > id) {
			err = damage(directory.Path(fileName(segmentPrefix, read.number)), "no intact block holds message %d", id)
		}
		if errors.Is(err, ErrDamaged) && read.limit > 0 {
			err = errLargeBlock // an inspection reads the whole segment
		} else if errors.Is(err, ErrDamaged) {
			found = new(inspection)
			*found, err = inspectSegment(directory, read.number, read.length, ids)
		}
	}, func() {
		if g.gone || err != nil || found != nil {
			buffer.Put(w.data)
			done(h)
		}
		switch {
		case g.gone:
		case errors.Is(err, errLargeBlock):
			read.limit = 0
			s.largeReads.join(h, func() { c.readWindow(l, g, ids, read, s.largeReads.leave) })
			return
		case err != nil:
			s.noteUnreadable(c, err)
			h.loop.After(retryDelay, finish)
			return
		case found != nil:
			c.noteInspected(g, ids, found)
			place, intact := found.placeOf(id)
			if intact && place.offset == read.offset {
				h.loop.After(retryDelay, finish) // the device has failed only once
				return
			} else if intact {
				g.resume = place
			}
		default:
			w.ids = message.Range{First: w.blocks[0].ids.First, End: w.blocks[len(w.blocks)-1].ids.End}
			g.resume, w.segment, w.end = blockPlace{w.ids.End, end}, g, end
			h.keep(w, done)
		}
		finish()
	})
}
