package store

import (
	"container/list"
	"errors"
	"slices"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/storage/message"
)

// A subqueue keeps a few windows, so that requeued messages do not evict the head of its backlog.
const (
	windowsPerSubqueue = 3
	blocksPerWindow    = 4
)

// A window is a stretch of a segment, read back into memory.
type window struct {
	subqueue *subqueue
	ids      message.Range
	blocks   []block
	data     []byte
	place    *list.Element
}

// The cache bounds the windows of all subqueues, and evicts the oldest.
type cache struct {
	loop    *loop.Loop
	reader  *watchedWorker
	windows list.List
	bytes   int
	// failure is the last error that was logged, so that retries are not.
	failure string
}

func (k *cache) evict(w *window) {
	k.windows.Remove(w.place)
	k.bytes -= cap(w.data)
	k.loop.Recycle(w.data)
	w.subqueue.windows = slices.DeleteFunc(w.subqueue.windows, func(other *window) bool { return other == w })
}

func (k *cache) add(w *window, limit int) {
	if len(w.subqueue.windows) == windowsPerSubqueue {
		k.evict(w.subqueue.windows[0])
	}
	for k.bytes += cap(w.data); k.bytes > limit && k.windows.Len() > 0; {
		k.evict(k.windows.Front().Value.(*window))
	}
	w.place, w.subqueue.windows = k.windows.PushBack(w), append(w.subqueue.windows, w)
}

// load fetches the window that begins with a message.
func (c *Copy) load(l *subqueue, g *segment, id message.ID) {
	if l.loading {
		return
	}
	l.loading = true
	s := c.store
	read := segmentRead{number: g.number, length: g.length, size: int64(blocksPerWindow * s.options.Block / len(c.subqueues)), id: id}
	if id >= g.resume.id {
		read.offset = g.resume.offset
	}
	w := &window{subqueue: l}
	var end int64
	var found *inspection
	var err error
	finish := func() {
		if l.loading = false; !c.dropped {
			s.observer.Readable(c.queue)
		}
	}
	ids := g.ids
	s.cache.reader.Submit(func() {
		directory := s.options.Directory
		if w.blocks, w.data, end, err = read.run(directory); err == nil && (len(w.blocks) == 0 || w.blocks[0].ids.First > id) {
			err = damage(directory.Path(fileName(segmentPrefix, read.number)), "no intact block holds message %d", id)
		}
		if errors.Is(err, ErrDamaged) {
			found = new(inspection)
			*found, err = inspectSegment(directory, read.number, read.length, ids)
		}
	}, func() {
		if g.gone || err != nil || found != nil {
			buffer.Put(w.data)
		}
		switch {
		case g.gone:
		case err != nil:
			s.noteUnreadable(c, err)
			s.loop.After(retryDelay, finish)
			return
		case found != nil:
			c.noteInspected(g, ids, found)
			place, intact := found.placeOf(id)
			if intact && place.offset == read.offset {
				s.loop.After(retryDelay, finish) // the device has failed only once
				return
			} else if intact {
				g.resume = place
			}
		default:
			w.ids = message.Range{First: w.blocks[0].ids.First, End: w.blocks[len(w.blocks)-1].ids.End}
			g.resume = blockPlace{w.ids.End, end}
			s.cache.add(w, s.options.Cache)
		}
		finish()
	})
}
