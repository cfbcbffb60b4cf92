package queuelog

import (
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	// MaxModified bounds the memory of a queue's Modifications.
	MaxModified = 8 << 20
	// modifiedCost is what each message counts beside its headers, and its count of failures.
	modifiedCost = 96
)

// Modifications are the headers that consumers have given to live messages. The zero value has none.
type Modifications struct {
	headers map[message.ID]field.Table
	size    int
}

// Of returns a message's headers, or nil.
func (ms *Modifications) Of(id message.ID) field.Table { return ms.headers[id] }

// Len counts the messages.
func (ms *Modifications) Len() int { return len(ms.headers) }

// Fits reports whether there is room for a modification.
func (ms *Modifications) Fits(m *message.Modification) bool {
	return ms.size+m.IDs.Len()*(len(m.Headers)+modifiedCost) <= MaxModified
}

func (ms *Modifications) set(id message.ID, headers field.Table) {
	if ms.drop(id); ms.headers == nil {
		ms.headers = map[message.ID]field.Table{}
	}
	ms.headers[id], ms.size = headers, ms.size+len(headers)+modifiedCost
}

func (ms *Modifications) drop(id message.ID) {
	if old, known := ms.headers[id]; known {
		ms.size -= len(old) + modifiedCost
		delete(ms.headers, id)
	}
}

// Apply follows any entry. Unless live is nil, it leaves out other messages: a crash may have taken them.
func (ms *Modifications) Apply(entry *Entry, live *message.Set) {
	if entry.Extension != nil && entry.Extension.Modification != nil {
		m := entry.Extension.Modification
		for id := m.IDs.First; id < m.IDs.End; id++ {
			if live == nil || live.Overlaps(message.One(id)) {
				ms.set(id, m.Onto(ms.headers[id]))
			}
		}
	} else if len(ms.headers) > 0 && (entry.Kind == Publish || entry.Kind == Settle) {
		ms.forget(&entry.Subjects)
	}
}

// forget goes through the ids or its own, whichever are fewer.
func (ms *Modifications) forget(ids *message.Set) {
	if ids.Len() > len(ms.headers) {
		for id := range ms.headers {
			if ids.Overlaps(message.One(id)) {
				ms.drop(id)
			}
		}
		return
	}
	for _, r := range ids.Ranges() {
		for id := r.First; id < r.End; id++ {
			ms.drop(id)
		}
	}
}

func (ms *Modifications) common(ids *message.Set) (common Modifications) {
	for id, headers := range ms.headers {
		if ids.Overlaps(message.One(id)) {
			common.set(id, headers)
		}
	}
	return common
}

func (ms *Modifications) append(out []byte) []byte {
	out = varint.AppendUint(out, len(ms.headers))
	for _, id := range slices.Sorted(maps.Keys(ms.headers)) {
		out = varint.AppendBytes(varint.AppendUint(out, id), ms.headers[id])
	}
	return out
}

func (ms *Modifications) read(in *varint.Reader) {
	for range in.Count() {
		ms.set(message.ID(in.Uint()), slices.Clone(in.Bytes()))
	}
}
