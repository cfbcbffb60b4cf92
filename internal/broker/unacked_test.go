package broker

import (
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/broker/courier"
	"github.com/warrenmq/warren/internal/storage/message"
)

type heldMessage struct {
	id       message.ID
	line     *courier.Handle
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
	lines, consumers := []*courier.Handle{{}, {}}, []*consumer{nil, {}, {}}
	rapid.Check(t, func(t *rapid.T) {
		var u unacked
		plain, last := plainUnacked{}, delivery{tag: 1, line: lines[0]}
		// So many scattered deliveries take several pages.
		for range rapid.SampledFrom([]int{0, 0, 0, 600}).Draw(t, "scattered") {
			last = delivery{tag: last.endTag(), ids: message.Range{First: last.ids.End + 1, End: last.ids.End + 3}, line: lines[0]}
			u.add(last)
			plain.add(t, last)
		}
		var taken []delivery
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
				tag, multiple := rapid.Uint64().Draw(t, "tag")*1_000_003%(last.endTag()+1), rapid.Bool().Draw(t, "multiple")
				_, known := plain[tag]
				got, want := plainUnacked{}, plainUnacked{}
				for other, held := range plain {
					if known && (other == tag || multiple && other < tag) {
						want[other] = held
						delete(plain, other)
					}
				}
				if found := u.take(tag, multiple, func(d delivery) {
					got.add(t, d)
					taken = append(taken, d)
				}); found != known || !maps.Equal(got, want) {
					t.Fatalf("took %v (%v), want %v (%v)", got, found, want, known)
				}
			},
			"settle a range": func(t *rapid.T) {
				first := rapid.Uint64Range(0, last.endTag()).Draw(t, "first")
				end := first + rapid.Uint64Range(0, last.endTag()).Draw(t, "length")
				got, want := plainUnacked{}, maps.Clone(plain)
				maps.DeleteFunc(want, func(tag uint64, _ heldMessage) bool { return tag < first || tag >= end })
				maps.DeleteFunc(plain, func(tag uint64, _ heldMessage) bool { return tag >= first && tag < end })
				if u.takeRange(first, end, func(d delivery) { got.add(t, d) }); !maps.Equal(got, want) {
					t.Fatalf("took %v, want %v", got, want)
				}
			},
			"roll back": func(t *rapid.T) {
				for _, d := range taken {
					u.restore(d)
					plain.add(t, d)
				}
				taken = nil
			},
			"": func(t *rapid.T) {
				got := plainUnacked{}
				for d := range u.All {
					got.add(t, *d)
				}
				if u.length != len(u.Flat()) {
					t.Fatalf("counts %d deliveries, and holds %d", u.length, len(u.Flat()))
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
	if want := (delivery{tag: 1, ids: message.Range{First: 70, End: 1070}}); u.length != 1 || *u.last() != want {
		t.Errorf("got %d entries up to %+v, want only %+v", u.length, *u.last(), want)
	}
}
