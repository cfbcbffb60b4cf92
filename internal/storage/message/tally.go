package message

import "github.com/warrenmq/warren/internal/base/varint"

// Reason is why a message leaves a queue for an exchange. The values are stored.
type Reason uint8

// The reasons. Due is for a delayed message, and the rest are those of x-death.
const (
	Rejected Reason = iota
	Expired
	Overflowed
	OverLimit
	Due
	ReasonCount
)

func (r Reason) String() string {
	return [...]string{"rejected", "expired", "maxlen", "delivery_limit", "due"}[r]
}

// Tally is a count for each id. It keeps one Set for each bit, so ids that
// were counted together take the memory of one. The zero Tally is all zeros.
type Tally struct{ bits []Set }

const maxTallyBits = 63

// Of returns an id's count.
func (t *Tally) Of(id ID) (count int64) {
	for i := range t.bits {
		if t.bits[i].Overlaps(One(id)) {
			count |= 1 << i
		}
	}
	return count
}

// Raise adds one to the count of each id.
func (t *Tally) Raise(ids *Set) {
	for i, carry := 0, ids.Clone(); carry.Len() > 0; i++ {
		if i == len(t.bits) {
			t.bits = append(t.bits, Set{})
		}
		next := t.bits[i].Common(&carry)
		t.bits[i].AddAll(&carry)
		t.bits[i].RemoveAll(&next)
		carry = next
	}
}

// Forget sets the counts of some ids to zero.
func (t *Tally) Forget(ids *Set) {
	for i := range t.bits {
		t.bits[i].RemoveAll(ids)
	}
	for n := len(t.bits); n > 0 && t.bits[n-1].Len() == 0; n-- {
		t.bits = t.bits[:n-1]
	}
}

// Common returns an independent Tally of only some ids.
func (t *Tally) Common(ids *Set) Tally {
	var common Tally
	for i := range t.bits {
		common.bits = append(common.bits, ids.Common(&t.bits[i]))
	}
	return common
}

// Append appends the encoded counts.
func (t *Tally) Append(out []byte) []byte {
	out = varint.AppendUint(out, len(t.bits))
	for i := range t.bits {
		out = t.bits[i].Append(out)
	}
	return out
}

// Read replaces the counts with encoded ones.
func (t *Tally) Read(in *varint.Reader) {
	bits := in.Count()
	if bits > maxTallyBits {
		in.Fail()
		return
	}
	t.bits = make([]Set, bits)
	for i := range t.bits {
		t.bits[i].Read(in)
	}
}
