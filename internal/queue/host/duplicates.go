package host

import (
	"hash/maphash"

	"github.com/warrenmq/warren/internal/storage/message"
)

// maxCompared bounds the messages that a duplicateFinder remembers. Producers send again soon after a failure, so the first count most.
const maxCompared = 1 << 18

// A duplicateFinder knows what named producers have added to a stream since a gap began. The gap's messages may never have been
// confirmed, and so have been sent again. An equal id is no proof of that, since a producer may have gone on from the stream's last.
type duplicateFinder struct {
	owner *owner
	// unread has yet to be looked at. Later messages are noted as they are logged.
	unread message.Range
	seed   maphash.Seed
	hashes map[uint64]struct{}
}

func newDuplicateFinder(o *owner, from message.ID) *duplicateFinder {
	return &duplicateFinder{owner: o, unread: message.Range{First: from, End: ownLog{o}.NextID(0)}, seed: maphash.MakeSeed(), hashes: map[uint64]struct{}{}}
}

func (d *duplicateFinder) note(messages []byte) {
	for rest := messages; len(rest) > 0 && len(d.hashes) < maxCompared; rest = rest[len(message.First(rest)):] {
		if _, _, named := message.First(rest).Producer(); named {
			d.hashes[maphash.Bytes(d.seed, message.First(rest).Untimed())] = struct{}{}
		}
	}
}

func (d *duplicateFinder) has(m message.Message) bool {
	_, found := d.hashes[maphash.Bytes(d.seed, m.Untimed())]
	return found
}

// read reports false if it has to go on in a later iteration.
func (d *duplicateFinder) read() bool {
	o := d.owner
	for spent := 0; d.unread.First < d.unread.End && len(d.hashes) < maxCompared; {
		ids, found := firstLive(o.copy, d.unread.First)
		if !found {
			return o.copy.End() >= d.unread.End
		} else if spent >= maxReadAtOnce {
			o.host.loop.After(0, o.flush.Schedule)
			return false
		}
		messages, count, ok := o.copy.ReadRun(ids, maxRunSize, false)
		if !ok {
			return o.copy.Unreadable(ids.First) // a duplicate is better than to wait for a repair
		}
		d.note(messages)
		d.unread.First, spent = ids.First+message.ID(count), spent+len(messages)
	}
	return true
}
