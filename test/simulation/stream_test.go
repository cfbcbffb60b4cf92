package simulation_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/storage/message"
)

const streamName = "log"

// A stream is all that clients have seen of a world's stream. Its clients are in stream_clients_test.go.
type stream struct {
	world *world
	// A limited stream loses its oldest messages, so its readers may see gaps.
	limited   bool
	byOffset  map[message.ID]sighting
	producers map[*machine]*producer
	// read counts the messages that readers have got.
	read int
}

// A record is a message's body.
type record struct {
	node string
	id   int
}

// A sighting is a message as a reader has got it. The time of its append shows an entry that was replaced by one with the same record.
type sighting struct {
	record
	appended int64
}

// A producer is the application on one machine, which outlives its boots. It sends its ids again until they are confirmed.
type producer struct {
	issued, confirmed int
	// stored is the highest offset that it knows to be stored under its name, plus one.
	stored uint64
}

func (w *world) declareStream() {
	s := &stream{world: w, limited: w.chance(1, 4), byOffset: map[message.ID]sighting{}, producers: map[*machine]*producer{}}
	definition := catalog.Definition{
		Vhost: catalog.DefaultVhost, Name: streamName, Durable: true, Factor: pick(w, 0, 2, 2, 3),
		Arguments: field.Table{}.With(catalog.ArgumentType, field.String(string(catalog.Stream))),
	}
	if s.limited {
		definition.Arguments = definition.Arguments.With("x-max-length-bytes", field.Int(2000))
	}
	w.commit(catalog.Command{DeclareQueue: &catalog.DeclareQueue{Definition: definition, Locator: "random", Seed: w.Random.Uint64()}})
	w.note("%s has factor %d; limited: %v", streamName, definition.Factor, s.limited)
	w.stream = s
	w.After(w.upTo(2*time.Second), s.operate)
}

func (s *stream) record() *catalog.Queue {
	return s.world.newest().Vhost(catalog.DefaultVhost).Queue(streamName)
}

// operate moves the stream, or harms its owner, or both.
func (s *stream) operate() {
	w := s.world
	if w.After(w.upTo(4*time.Second), s.operate); !w.publishing || w.healing {
		return
	}
	record, to := s.record(), pick(w, w.machines...)
	if len(record.Moves) == 0 && record.Owner != to.id && w.chance(1, 2) {
		w.note("the operator moves %s to %s", streamName, to.name)
		w.order(catalog.Command{SetMoves: &catalog.SetMoves{Queue: record.ID, Version: record.Version, Moves: []catalog.Move{moveTo(record, to.id)}}})
	}
	if w.chance(1, 3) {
		w.After(w.anyScale(time.Second), func() { w.strike(w.machine(record.Owner)) })
	}
}

func (s *stream) producerOn(m *machine) *producer {
	if s.producers[m] == nil {
		s.producers[m] = &producer{}
	}
	return s.producers[m]
}

func (r record) String() string { return fmt.Sprint(r.node, " ", r.id) }

// delivered checks a run against all that any reader has seen at those offsets, and returns its records.
func (s *stream) delivered(run broker.Run) (records []record) {
	for offset, rest := run.ID, run.Messages; len(rest) > 0; offset, rest = offset+1, rest[len(message.First(rest)):] {
		got := sighting{appended: message.First(rest).Appended()}
		_, _, _, body := message.First(rest).Open()
		_, err := fmt.Sscan(string(body), &got.node, &got.id)
		_, _ = fmt.Fprint(s.world.trace, offset, got)
		if before, seen := s.byOffset[offset]; err != nil || seen && before != got {
			s.world.fail("offset %d of %s has %q of %d, and had %q of %d before", offset, streamName, body, got.appended, before, before.appended)
		}
		s.byOffset[offset], s.read, records = got, s.read+1, append(records, got.record)
	}
	return records
}

// drained takes nil for a world without a stream.
func (s *stream) drained() bool {
	return s == nil || !slices.ContainsFunc(s.world.present(), func(m *machine) bool { return s.producerOn(m).confirmed < s.producerOn(m).issued })
}

// audit reads the whole stream through each node. It must have each producer's ids once, and in order.
func (s *stream) audit() {
	w, total := s.world, 0
	for _, p := range s.producers {
		total += p.issued
	}
	for _, m := range w.present() {
		r := m.client.reader
		w.await("the reader on "+m.name+" catching up", healTime, func() bool { return r == nil || r.ended || !r.known || int(r.next) >= total })
		m.loop.Do(func() { r = m.client.newStreamReader(broker.Place{Kind: broker.AtFirst}) })
		w.await("a replay through "+m.name, healTime, func() bool { return int(r.next) >= total || r.ended })
		if int(r.next) != total || !s.limited && len(r.records) != total {
			w.fail("%d messages were confirmed, and %s gave %d up to offset %d", total, m.name, len(r.records), r.next)
		}
		next := map[string]int{}
		for _, got := range r.records {
			if want, seen := next[got.node]; got.id != want && (seen || !s.limited) {
				w.fail("%s has %q where id %d belongs", streamName, got, want)
			}
			next[got.node] = got.id + 1
		}
		s.checkStored(m)
	}
	if depth, _ := w.machine(s.record().Owner).core.Host.Depth(s.record()); int(depth.NextOffset) != total || s.limited && depth.Ready > 150 {
		w.fail("%d messages were confirmed, and %s has %d up to offset %d", total, streamName, depth.Ready, depth.NextOffset)
	}
}

func (s *stream) checkStored(m *machine) {
	w, answered := s.world, false
	m.loop.Do(func() {
		seek := broker.Seek{Stream: streamName, Places: []broker.Place{{Kind: broker.AtStored, Name: m.name}}}
		request(m.client.connect(func(error) {}), seek, func(found []uint64, err error) {
			if want := s.producerOn(m).stored; want > 0 && (errors.Is(err, broker.ErrUnknownName) || err == nil && found[0]+1 < want) {
				w.fail("%s had stored offset %d, and %s has %v", m.name, want-1, streamName, found)
			}
			answered = true
		})
	})
	w.await("a stored offset", healTime, func() bool { return answered })
}
