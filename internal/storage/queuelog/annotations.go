package queuelog

import (
	"cmp"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/message"
)

// Annotations are what a log knows of its messages beside their being alive. A plain queue has none.
type Annotations struct {
	// Dying messages have left the queue, and stay stored until an exchange's queues have them.
	Dying [message.ReasonCount]message.Set
	// Returns counts how often consumers have given a message back.
	Returns message.Tally
	Keys    Keys

	// The rest came with format 2.
	Producers     Producers
	Staging       Staging
	Modifications Modifications
	// Stream is nil unless the queue is one, and has had a chunk.
	Stream *Stream
	// deathEpoch is 0 until the queue stamps its letters. From then on, they have died in that epoch or in one of earlierDeaths.
	deathEpoch    ident.Epoch
	earlierDeaths []epochSet
}

// DeathEpoch returns the epoch in which a message has died, or 0 if the queue does not stamp its letters. The annotations may be nil.
func (n *Annotations) DeathEpoch(id message.ID) ident.Epoch {
	if n == nil {
		return 0
	}
	for i := range n.earlierDeaths {
		if n.earlierDeaths[i].ids.Overlaps(message.One(id)) {
			return n.earlierDeaths[i].epoch
		}
	}
	return n.deathEpoch
}

// noteDeaths comes before messages that die in an epoch are added to Dying.
func (n *Annotations) noteDeaths(epoch ident.Epoch) {
	if n.deathEpoch == 0 || n.deathEpoch == epoch {
		return
	}
	last := epochSet{epoch: n.deathEpoch}
	for i := range n.Dying {
		last.ids.AddAll(&n.Dying[i])
	}
	for i := range n.earlierDeaths {
		last.ids.RemoveAll(&n.earlierDeaths[i].ids)
	}
	n.deathEpoch, n.earlierDeaths = epoch, slices.DeleteFunc(append(n.earlierDeaths, last), epochSet.empty)
}

// Extended reports whether the annotations, which may be nil, need format 2.
func (n *Annotations) Extended() bool {
	return n != nil && (len(n.Producers.sources)+len(n.Staging)+n.Modifications.Len() > 0 || n.deathEpoch != 0 || n.Stream != nil)
}

// Staged returns the messages of the open transactions. The annotations may be nil.
func (n *Annotations) Staged() (ids message.Set) {
	if n != nil {
		ids = n.Staging.All()
	}
	return ids
}

// Concerns reports whether an entry adds to the annotations.
func (e *Entry) Concerns() bool {
	return e.Kind == Die || e.Kind == Return || len(e.Keys)+e.Overflowed.Len() > 0 || e.Extension != nil
}

// Apply follows an entry that has been applied to the live set.
func (n *Annotations) Apply(entry *Entry, live *message.Set) {
	switch entry.Kind {
	case Die:
		dying := live.Common(&entry.Subjects)
		n.noteDeaths(entry.Epoch)
		n.Dying[entry.Reason].AddAll(&dying)
	case Return:
		returned := live.Common(&entry.Subjects)
		n.Returns.Raise(&returned)
	case Publish, Settle:
		for i := range n.Dying {
			n.Dying[i].RemoveAll(&entry.Subjects)
		}
		for i := range n.earlierDeaths {
			n.earlierDeaths[i].ids.RemoveAll(&entry.Subjects)
		}
		n.earlierDeaths = slices.DeleteFunc(n.earlierDeaths, epochSet.empty)
		if n.Returns.Forget(&entry.Subjects); entry.Overflowed.Len() > 0 {
			n.noteDeaths(entry.Epoch)
			n.Dying[message.Overflowed].AddAll(&entry.Overflowed)
		}
		for _, key := range entry.Keys {
			n.Keys.Add(key, entry.KeyLimit)
		}
	case Marker, Mark:
	}
	if n.Modifications.Apply(entry, live); entry.Extension != nil {
		n.extend(entry)
	}
}

func (n *Annotations) extend(entry *Entry) {
	x := entry.Extension
	if n.Producers.Apply(x.Receipts); x.StampsLetters {
		n.deathEpoch = cmp.Or(n.deathEpoch, entry.Epoch)
	}
	if x.Step != NoStep {
		n.Staging.Apply(entry)
	}
	if x.Chunk != nil {
		n.Stream = cmp.Or(n.Stream, &Stream{})
		n.Stream.apply(x.Chunk, entry.IDs)
	}
	if x.Step == Abort {
		n.Keys.Forget(&entry.Subjects)
	}
}

// Common returns independent annotations of only some messages, with all the keys and producers.
func (n *Annotations) Common(ids *message.Set) *Annotations {
	common := &Annotations{}
	if n == nil {
		return common
	}
	for i := range n.Dying {
		common.Dying[i] = ids.Common(&n.Dying[i])
	}
	common.Returns, common.Modifications = n.Returns.Common(ids), n.Modifications.common(ids)
	for _, key := range n.Keys.order {
		common.Keys.Add(key, len(n.Keys.order))
	}
	common.Producers.Apply(n.Producers.Receipts())
	for _, staged := range n.Staging {
		common.Staging = append(common.Staging, Staged{staged.Transaction, staged.Count, ids.Common(&staged.IDs)})
	}
	if common.deathEpoch = n.deathEpoch; n.Stream != nil {
		common.Stream = streamOf(n.Stream.whole(), n.Stream.LastChunk)
	}
	for _, deaths := range n.earlierDeaths {
		common.earlierDeaths = append(common.earlierDeaths, epochSet{deaths.epoch, ids.Common(&deaths.ids)})
	}
	return common
}

// The encoding of annotations begins with one of these.
const (
	noAnnotations = iota
	firstFormat
	secondFormat
	// ofStream is followed by the stream's state, and then by the second format.
	ofStream
	// ofModified is followed by the Modifications, and then by the second format.
	ofModified
)

// Append appends the encoded annotations, which may be nil.
func (n *Annotations) Append(out []byte) []byte {
	if n != nil && n.Stream != nil {
		out = varint.AppendUint(n.Stream.whole().append(append(out, ofStream)), n.Stream.LastChunk)
	}
	if n != nil && n.Modifications.Len() > 0 {
		out = n.Modifications.append(append(out, ofModified))
	}
	switch {
	case n == nil:
		return append(out, noAnnotations)
	case n.Extended():
		out = varint.AppendUint(n.Producers.Receipts().Append(append(out, secondFormat)), len(n.Staging))
		for _, staged := range n.Staging {
			out = staged.IDs.Append(varint.AppendUint(staged.append(out), staged.Count))
		}
		out = varint.AppendUint(out, uint64(n.deathEpoch), uint64(len(n.earlierDeaths)))
		for _, deaths := range n.earlierDeaths {
			out = deaths.ids.Append(varint.AppendUint(out, deaths.epoch))
		}
	default:
		out = append(out, firstFormat)
	}
	for i := range n.Dying {
		out = n.Dying[i].Append(out)
	}
	return appendKeys(n.Returns.Append(out), n.Keys.order)
}

// ReadAnnotations decodes annotations, and keeps those of live messages.
func ReadAnnotations(in *varint.Reader, live *message.Set) *Annotations {
	n, format := &Annotations{}, in.Uint()
	if format == ofStream {
		n.Stream, format = streamOf(readChunk(in), message.ID(in.Uint())), in.Uint()
	}
	if format == ofModified {
		n.Modifications.read(in)
		format = in.Uint()
	}
	switch format {
	case noAnnotations:
		return nil
	case firstFormat:
	case secondFormat:
		n.Producers.Apply(readReceipts(in))
		for range in.Count() {
			staged := Staged{Transaction: readTransaction(in), Count: in.Int()}
			staged.IDs.Read(in)
			n.Staging = append(n.Staging, staged)
		}
		n.deathEpoch = ident.Epoch(in.Uint())
		for range in.Count() {
			deaths := epochSet{epoch: ident.Epoch(in.Uint())}
			deaths.ids.Read(in)
			n.earlierDeaths = append(n.earlierDeaths, deaths)
		}
	default:
		in.Fail()
	}
	for i := range n.Dying {
		n.Dying[i].Read(in)
	}
	n.Returns.Read(in)
	n.Keys.order = readKeys(in)
	return n.Common(live)
}

// Key says that a message with some de-duplication header was published.
type Key struct {
	Hash [16]byte
	ID   message.ID
	// Expires is in Unix milliseconds, or 0 for never.
	Expires int64
}

// Keys are the latest keys, up to a limit.
type Keys struct {
	order  []Key
	byHash map[[16]byte]Key
}

// Find returns the latest key with a hash.
func (k *Keys) Find(hash [16]byte) (Key, bool) {
	key, found := k.byHash[hash]
	return key, found
}

// Add remembers a key, and forgets the oldest beyond the limit.
func (k *Keys) Add(key Key, limit int) {
	if k.byHash == nil {
		k.byHash = map[[16]byte]Key{}
	}
	k.byHash[key.Hash], k.order = key, append(k.order, key)
	for ; len(k.order) > limit; k.order = k.order[1:] {
		if oldest := k.order[0]; k.byHash[oldest.Hash] == oldest {
			delete(k.byHash, oldest.Hash)
		}
	}
}

// Forget takes out the keys of messages that never joined the queue.
func (k *Keys) Forget(ids *message.Set) {
	k.order = slices.DeleteFunc(k.order, func(key Key) bool {
		aborted := ids.Overlaps(message.One(key.ID))
		if aborted && k.byHash[key.Hash] == key {
			delete(k.byHash, key.Hash)
		}
		return aborted
	})
}

func appendKeys(out []byte, keys []Key) []byte {
	out = varint.AppendUint(out, len(keys))
	for _, key := range keys {
		out = varint.AppendUint(varint.AppendBytes(out, key.Hash[:]), uint64(key.ID), uint64(key.Expires))
	}
	return out
}

func readKeys(in *varint.Reader) (keys []Key) {
	for range in.Count() {
		var key Key
		copy(key.Hash[:], in.Bytes())
		key.ID, key.Expires = message.ID(in.Uint()), int64(in.Uint())
		keys = append(keys, key)
	}
	return keys
}
