package store

import (
	"container/list"
	"slices"

	"github.com/warrenmq/warren/internal/buffer"
	"github.com/warrenmq/warren/internal/loop"
	"github.com/warrenmq/warren/internal/message"
)

// A lane keeps a few windows, so that requeued messages do not evict the head of its backlog.
const (
	windowsPerLane  = 3
	blocksPerWindow = 4
)

// A window is a stretch of a segment, read back into memory.
type window struct {
	lane   *lane
	ids    message.Range
	blocks []block
	data   []byte
	place  *list.Element
}

// The cache bounds the windows of all lanes, and evicts the oldest.
type cache struct {
	reader  loop.Worker
	windows list.List
	bytes   int
	// failure is the last error that was logged, so that retries are not.
	failure string
}

func (k *cache) evict(w *window) {
	k.windows.Remove(w.place)
	k.bytes -= cap(w.data)
	buffer.Put(w.data)
	w.lane.windows = slices.DeleteFunc(w.lane.windows, func(other *window) bool { return other == w })
}

func (k *cache) add(w *window, limit int) {
	if len(w.lane.windows) == windowsPerLane {
		k.evict(w.lane.windows[0])
	}
	for k.bytes += cap(w.data); k.bytes > limit && k.windows.Len() > 0; {
		k.evict(k.windows.Front().Value.(*window))
	}
	w.place, w.lane.windows = k.windows.PushBack(w), append(w.lane.windows, w)
}

// load fetches the window that begins with a message.
func (c *Copy) load(l *lane, id message.ID) {
	if l.loading {
		return
	}
	l.loading = true
	s, g := c.store, l.segments[l.findSegment(id)]
	read := segmentRead{number: g.number, length: g.length, size: int64(blocksPerWindow * s.options.Block), id: id}
	if id >= g.resume.id {
		read.offset = g.resume.offset
	}
	w := &window{lane: l}
	var end int64
	var err error
	finish := func() {
		if l.loading = false; !c.dropped {
			s.observer.Readable(c.queue)
		}
	}
	s.cache.reader.Submit(func() { w.blocks, w.data, end, err = read.run(s.options.Directory) }, func() {
		if err == nil && (len(w.blocks) == 0 || w.blocks[0].ids.First > id) {
			err = damage(s.options.Directory.Path(fileName(segmentPrefix, g.number)), "no intact block holds message %d", id)
		}
		switch {
		case g.gone:
			buffer.Put(w.data)
			finish()
		case err != nil:
			buffer.Put(w.data)
			if err.Error() != s.cache.failure {
				s.cache.failure = err.Error()
				s.options.Log.Error("cannot read a queue's next message; it delivers nothing until the file can be read, or it is purged",
					"queue_id", uint64(c.queue), "error", err)
			}
			s.loop.After(retryDelay, finish)
		default:
			w.ids = message.Range{First: w.blocks[0].ids.First, End: w.blocks[len(w.blocks)-1].ids.End}
			g.resume = blockPlace{w.ids.End, end}
			s.cache.add(w, s.options.Cache)
			finish()
		}
	})
}
