package queuelog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/message"
)

// keptSources is how many sources a queue remembers at least. Beyond twice as many, it forgets those that it heard from longest ago.
const keptSources = 4096

// A Receipt has some numbers that a queue has taken from a producer.
type Receipt struct {
	message.Producer
	Taken message.Set
	// Sender and Open are those of the stamp.
	Sender ident.Epoch
	Open   *message.Set
}

// Receipts are those of one entry, in order.
type Receipts []Receipt

// Note adds what a stamp says, and its number if the message is taken.
func (r *Receipts) Note(stamp *message.Stamp, taken bool) {
	if n := len(*r); n == 0 || (*r)[n-1].Producer != stamp.Producer || (*r)[n-1].Sender != stamp.Sender || stamp.Open != nil {
		*r = append(*r, Receipt{Producer: stamp.Producer, Sender: stamp.Sender, Open: stamp.Open})
	}
	if taken {
		(*r)[len(*r)-1].Taken.Add(message.One(stamp.Sequence))
	}
}

// Has reports whether a stamp's number is taken.
func (r Receipts) Has(stamp *message.Stamp) bool {
	for i := range r {
		if r[i].Producer == stamp.Producer && r[i].Taken.Overlaps(message.One(stamp.Sequence)) {
			return true
		}
	}
	return false
}

// Append appends the encoded receipts.
func (r Receipts) Append(out []byte) []byte {
	out = varint.AppendUint(out, len(r))
	for i := range r {
		out = r[i].Taken.Append(varint.AppendUint(out, r[i].Source, uint64(r[i].Epoch), uint64(r[i].Sender)))
		if out = varint.AppendBool(out, r[i].Open != nil); r[i].Open != nil {
			out = r[i].Open.Append(out)
		}
	}
	return out
}

func readReceipts(in *varint.Reader) (all Receipts) {
	for range in.Count() {
		r := Receipt{Producer: message.Producer{Source: in.Uint(), Epoch: ident.Epoch(in.Uint())}, Sender: ident.Epoch(in.Uint())}
		if r.Taken.Read(in); in.Bool() {
			r.Open = &message.Set{}
			r.Open.Read(in)
		}
		all = append(all, r)
	}
	return all
}

// Producers is what a queue remembers of those who stamp their messages.
type Producers struct {
	sources map[uint64]*source
	uses    uint64
}

type source struct {
	id, lastUse uint64
	sender      ident.Epoch
	taken       []epochSet
}

// An epochSet is ids that belong to an epoch.
type epochSet struct {
	epoch ident.Epoch
	ids   message.Set
}

// Has reports whether a stamped message has been taken, or is the business of a later sender.
func (p *Producers) Has(stamp *message.Stamp) bool {
	s := p.sources[stamp.Source]
	return s != nil && (stamp.Sender < s.sender || slices.ContainsFunc(s.taken, func(taken epochSet) bool {
		return taken.epoch == stamp.Epoch && taken.ids.Overlaps(message.One(stamp.Sequence))
	}))
}

// Apply follows an entry's receipts.
func (p *Producers) Apply(receipts Receipts) {
	for i := range receipts {
		r := &receipts[i]
		s := p.use(r.Source)
		if r.Open != nil && r.Sender >= s.sender {
			for j := range s.taken {
				s.taken[j].ids = r.Open.Common(&s.taken[j].ids)
			}
		}
		j := slices.IndexFunc(s.taken, func(taken epochSet) bool { return taken.epoch == r.Epoch })
		if j < 0 {
			j, s.taken = len(s.taken), append(s.taken, epochSet{epoch: r.Epoch})
		}
		s.taken[j].ids.AddAll(&r.Taken)
		s.sender, s.taken = max(s.sender, r.Sender), slices.DeleteFunc(s.taken, epochSet.empty)
	}
}

func (s epochSet) empty() bool { return s.ids.Len() == 0 }

func (p *Producers) use(id uint64) *source {
	if p.sources == nil {
		p.sources = map[uint64]*source{}
	}
	if p.sources[id] == nil {
		if len(p.sources) == 2*keptSources {
			for _, old := range p.sorted()[:keptSources] {
				delete(p.sources, old.id)
			}
		}
		p.sources[id] = &source{id: id}
	}
	p.uses++
	p.sources[id].lastUse = p.uses
	return p.sources[id]
}

func (p *Producers) sorted() []*source {
	return slices.SortedFunc(maps.Values(p.sources), func(a, b *source) int { return cmp.Compare(a.lastUse, b.lastUse) })
}

// Receipts returns all that is remembered. Applied to empty Producers, they give equal ones. Their sets are read-only.
func (p *Producers) Receipts() (all Receipts) {
	for _, s := range p.sorted() {
		if len(s.taken) == 0 {
			all = append(all, Receipt{Producer: message.Producer{Source: s.id}, Sender: s.sender})
		}
		for _, taken := range s.taken {
			all = append(all, Receipt{Producer: message.Producer{Source: s.id, Epoch: taken.epoch}, Sender: s.sender, Taken: taken.ids})
		}
	}
	return all
}

// Taken returns a copy of the numbers that are remembered of a producer.
func (p *Producers) Taken(producer message.Producer) (numbers message.Set) {
	for _, taken := range cmp.Or(p.sources[producer.Source], &source{}).taken {
		if taken.epoch == producer.Epoch {
			numbers = taken.ids.Clone()
		}
	}
	return numbers
}
