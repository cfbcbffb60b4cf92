package report

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"slices"
	"time"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/peer"
)

// answerTimeout is how long a silent node holds up a document.
const answerTimeout = 1300 * time.Millisecond

// A frame is a survey's number in numberSize bytes, and then a question or a Share in JSON.
const numberSize = 8

// A survey is one question to all nodes. Its answers stay encoded, since reading them may take long.
type survey struct {
	awaited []ident.Node
	answers map[ident.Node][]byte
	timer   *loop.Timer
	finish  func()
}

// A View is the cluster at one moment. It shares only unchanging records with the loop.
type View struct {
	// Shares has those of the nodes that answered, and Names those of all members.
	Shares map[ident.Node]*Share
	Names  map[ident.Node]string
	// holding has what each member has last said it holds publishes for.
	holding map[ident.Node][]ident.Queue
}

// Look surveys the cluster, and lends the catalog in the iteration in which it asks.
func (r *Reporter) Look(ctx context.Context, q Question, read func(*catalog.Catalog)) (*View, error) {
	return r.look(ctx, func(c *catalog.Catalog) (Question, error) {
		read(c)
		return q, nil
	})
}

// look surveys the cluster with the question that ask returns on the loop.
func (r *Reporter) look(ctx context.Context, ask func(*catalog.Catalog) (Question, error)) (*View, error) {
	v, answered := &View{Shares: map[ident.Node]*Share{}, Names: map[ident.Node]string{}, holding: map[ident.Node][]ident.Queue{}}, make(chan map[ident.Node][]byte, 1)
	var own *gathering
	var refusal error
	err := r.Read(func(c *catalog.Catalog) {
		var q Question
		if q, refusal = ask(c); refusal != nil {
			return
		}
		for _, member := range c.Members() {
			v.Names[member.ID], v.holding[member.ID] = member.Name, c.Holding(member.ID)
		}
		own = r.gather(q)
		r.ask(q, func(answers map[ident.Node][]byte) { answered <- answers })
	})
	if err := cmp.Or(err, refusal); err != nil {
		return nil, err
	}
	if v.Shares[r.options.Node], err = r.finish(own); err != nil {
		return nil, err
	}
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case answers := <-answered:
		for node, answer := range answers {
			v.Shares[node] = &Share{}
			if err := schema.Decode(answer, v.Shares[node]); err != nil {
				return nil, err
			}
		}
		return v, nil
	}
}

func (r *Reporter) survey(ctx context.Context, q Question) (*View, error) {
	return r.Look(ctx, q, func(*catalog.Catalog) {})
}

// Elsewhere is for broker.Options, and belongs on the loop. A node that does not answer counts nothing.
func (r *Reporter) Elsewhere(of catalog.Access, done func(broker.Usage)) {
	r.ask(Question{Usage: &of}, func(answers map[ident.Node][]byte) {
		var sum broker.Usage
		for _, answer := range answers {
			var share Share
			if schema.Decode(answer, &share) == nil {
				sum = sum.Plus(share.Usage)
			}
		}
		done(sum)
	})
}

// ask calls done with the answers of the other nodes that give one in time. That may be at once.
func (r *Reporter) ask(q Question, done func(map[ident.Node][]byte)) {
	r.lastNumber++
	number, s := r.lastNumber, &survey{answers: map[ident.Node][]byte{}}
	s.finish = func() {
		s.timer.Stop()
		delete(r.surveys, number)
		done(s.answers)
	}
	for _, member := range r.options.Catalog.Members() {
		// A suspect is not worth the wait for its counts, but it may still have clients to close.
		if link := r.out[member.ID]; link != nil && (member.Health == catalog.Running || member.Health == catalog.Suspect && q.Reason != "") {
			s.awaited = append(s.awaited, member.ID)
			link.Send(binary.BigEndian.AppendUint64(nil, number), encode(&q))
		}
	}
	if len(s.awaited) == 0 {
		s.finish()
		return
	}
	r.surveys[number], s.timer = s, r.loop.After(answerTimeout, s.finish)
}

func (s *survey) strike(node ident.Node) {
	if s.awaited = slices.DeleteFunc(s.awaited, func(other ident.Node) bool { return other == node }); len(s.awaited) == 0 {
		s.finish()
	}
}

func encode[T Question | Share](value *T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // these types hold nothing that JSON cannot
	}
	return data
}

// Outbound is the handler of the links on which this node asks.
func (r *Reporter) Outbound() peer.Handler { return outbound{r} }

// Inbound is the handler of the links on which this node answers.
func (r *Reporter) Inbound() peer.Handler { return inbound{r} }

type outbound struct{ *Reporter }

func (r outbound) Opened(node ident.Node, link peer.Link) { r.out[node] = link }

func (r outbound) Closed(node ident.Node) {
	delete(r.out, node)
	for _, s := range r.surveys {
		s.strike(node)
	}
}

func (r outbound) Received(node ident.Node, frame []byte) error {
	if len(frame) < numberSize {
		return varint.ErrMalformed
	}
	if s := r.surveys[binary.BigEndian.Uint64(frame)]; s != nil {
		s.answers[node] = slices.Clone(frame[numberSize:])
		s.strike(node)
	}
	return nil
}

type inbound struct{ *Reporter }

func (r inbound) Opened(node ident.Node, link peer.Link) { r.in[node] = link }
func (r inbound) Closed(node ident.Node)                 { delete(r.in, node) }

func (r inbound) Received(node ident.Node, frame []byte) error {
	var q Question
	if len(frame) < numberSize || json.Unmarshal(frame[numberSize:], &q) != nil {
		return varint.ErrMalformed
	}
	number, own, link := slices.Clone(frame[:numberSize]), r.gather(q), r.in[node]
	r.finishThen(own, func() {
		var answer []byte
		r.encoder.Submit(func() { answer = encode(own.complete()) }, func() {
			if r.in[node] == link {
				link.Send(number, answer)
			}
		})
	})
	return nil
}
