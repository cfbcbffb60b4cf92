package queuelog

import (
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
}

// Concerns reports whether an entry adds to the annotations.
func (e *Entry) Concerns() bool {
	return e.Kind == Die || e.Kind == Return || len(e.Keys)+e.Overflowed.Len() > 0
}

// Apply follows an entry that has been applied to the live set.
func (n *Annotations) Apply(entry *Entry, live *message.Set) {
	switch entry.Kind {
	case Die:
		dying := live.Common(&entry.Subjects)
		n.Dying[entry.Reason].AddAll(&dying)
	case Return:
		returned := live.Common(&entry.Subjects)
		n.Returns.Raise(&returned)
	case Publish, Settle:
		for i := range n.Dying {
			n.Dying[i].RemoveAll(&entry.Subjects)
		}
		n.Returns.Forget(&entry.Subjects)
		n.Dying[message.Overflowed].AddAll(&entry.Overflowed)
		for _, key := range entry.Keys {
			n.Keys.Add(key, entry.KeyLimit)
		}
	case Marker, Mark:
	}
}

// Common returns independent annotations of only some messages, with all the keys.
func (n *Annotations) Common(ids *message.Set) *Annotations {
	common := &Annotations{}
	if n == nil {
		return common
	}
	for i := range n.Dying {
		common.Dying[i] = ids.Common(&n.Dying[i])
	}
	common.Returns = n.Returns.Common(ids)
	for _, key := range n.Keys.order {
		common.Keys.Add(key, len(n.Keys.order))
	}
	return common
}

// Append appends the encoded annotations, which may be nil.
func (n *Annotations) Append(out []byte) []byte {
	if out = varint.AppendBool(out, n != nil); n == nil {
		return out
	}
	for i := range n.Dying {
		out = n.Dying[i].Append(out)
	}
	return appendKeys(n.Returns.Append(out), n.Keys.order)
}

// ReadAnnotations decodes annotations, and keeps those of live messages.
func ReadAnnotations(in *varint.Reader, live *message.Set) *Annotations {
	if !in.Bool() {
		return nil
	}
	n := &Annotations{}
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
