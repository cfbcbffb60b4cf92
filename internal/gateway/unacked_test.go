package gateway

import (
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/courier"
	"github.com/warrenmq/warren/internal/message"
)

type heldMessage struct {
	id       message.ID
	line     *courier.Line
	consumer *consumer
}

// plainUnacked has an entry for each tag, where unacked has runs.
type plainUnacked map[uint64]heldMessage

func (p plainUnacked) add(t *rapid.T, d delivery) {
	if d.ids.Len() <= 0 {
		t.Fatalf("the delivery at tag %d is empty", d.tag)
	}
	for i := range uint64(d.ids.Len()) {
		if _, twice := p[d.tag+i]; twice {
			t.Fatalf("tag %d appears twice", d.tag+i)
		}
		p[d.tag+i] = heldMessage{d.ids.First + message.ID(i), d.line, d.consumer}
	}
}

func TestUnackedBehavesLikeAMap(t *testing.T) {
	lines, consumers := []*courier.Line{{}, {}}, []*consumer{nil, {}, {}}
	rapid.Check(t, func(t *rapid.T) {
		var u unacked
		plain, last := plainUnacked{}, delivery{tag: 1, line: lines[0]}
		t.Repeat(map[string]func(*rapid.T){
			"deliver": func(t *rapid.T) {
				// A delivery differs from the last in one way at most, which is when a wrong merge shows.
				d := delivery{tag: last.endTag(), ids: message.Range{First: last.ids.End}, line: last.line, consumer: last.consumer}
				switch rapid.IntRange(0, 4).Draw(t, "difference") {
				case 1:
					d.tag++ // an auto-acked delivery took one
				case 2:
					d.ids.First = message.ID(rapid.IntRange(0, 50).Draw(t, "id"))
				case 3:
					d.line = lines[rapid.IntRange(0, 1).Draw(t, "line")]
				case 4:
					d.consumer = consumers[rapid.IntRange(0, 2).Draw(t, "consumer")]
				}
				d.ids.End = d.ids.First + message.ID(rapid.IntRange(1, 5).Draw(t, "count"))
				u.add(d)
				plain.add(t, d)
				last = d
			},
			"settle": func(t *rapid.T) {
				tag, multiple := rapid.Uint64Range(0, last.endTag()).Draw(t, "tag"), rapid.Bool().Draw(t, "multiple")
				_, known := plain[tag]
				got, want := plainUnacked{}, plainUnacked{}
				for other, held := range plain {
					if known && (other == tag || multiple && other < tag) {
						want[other] = held
						delete(plain, other)
					}
				}
				if found := u.take(tag, multiple, func(d delivery) { got.add(t, d) }); found != known || !maps.Equal(got, want) {
					t.Fatalf("took %v (%v), want %v (%v)", got, found, want, known)
				}
			},
			"": func(t *rapid.T) {
				got := plainUnacked{}
				for _, d := range u {
					got.add(t, d)
				}
				if !maps.Equal(got, plain) {
					t.Fatalf("holds %v, want %v", got, plain)
				}
			},
		})
	})
}

func TestConsecutiveDeliveriesTakeOneEntry(t *testing.T) {
	var u unacked
	for i := range uint64(1000) {
		u.add(delivery{tag: 1 + i, ids: message.One(message.ID(70 + i))})
	}
	if want := (delivery{tag: 1, ids: message.Range{First: 70, End: 1070}}); len(u) != 1 || u[0] != want {
		t.Errorf("got %d entries from %+v on, want only %+v", len(u), u[0], want)
	}
}
