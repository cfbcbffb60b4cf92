package perf

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"time"

	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	// stampSize is the start of each body: its number, then when it was sent.
	stampSize = 16
	// noiseSize is how much random data goes out before any repeats, so that
	// neither a body nor a batch of them compresses.
	noiseSize = 4 << 20
	// clockSlack is how many bytes of bodies may share one reading of the clock.
	clockSlack = 16 << 10
)

// source publishes numbered messages to the queues in turn.
type source struct {
	*client.Publisher
	routes     []client.Route
	properties []byte
	bodySize   int
	noise      []byte
	epoch      time.Time
	// first is the number of the first message.
	first uint64

	published     uint64
	route, offset int
}

func (r *run) newSource(ctx context.Context, addresses []codec.BasicPublish) (*source, error) {
	var properties message.Properties
	if r.Persistent {
		properties.DeliveryMode = message.Persistent
	}
	bodies := max(noiseSize/r.BodySize/max(r.Connections, 1), 1)
	if r.BodySize == stampSize {
		bodies = 1 // the stamp is all there is
	}
	s := &source{properties: properties.Append(nil), bodySize: r.BodySize, noise: make([]byte, bodies*r.BodySize), epoch: r.began}
	_, _ = rand.Read(s.noise) // it never fails
	for _, address := range addresses {
		route, err := client.NewRoute(address)
		if err != nil {
			return nil, err
		}
		s.routes = append(s.routes, route)
	}
	connection, err := r.dial(ctx, 0)
	if err != nil {
		return nil, err
	}
	s.Publisher, err = client.NewPublisher(connection, r.Unconfirmed)
	return s, err
}

// publish buffers at least one message and at most limit. It flushes whenever
// it has to wait; the caller must do the same.
func (s *source) publish(limit uint64) error { return s.publishAt(limit, 0) }

// publishAt stamps the messages with a time since the epoch, or with the present for 0.
func (s *source) publishAt(limit uint64, at time.Duration) error {
	room, err := s.Room()
	if err != nil {
		return err
	}
	if at == 0 {
		at = time.Since(s.epoch)
	}
	for range min(limit, room, uint64(max(clockSlack/s.bodySize, 1))) {
		body := s.noise[s.offset : s.offset+s.bodySize]
		binary.BigEndian.PutUint64(body, s.first+s.published)
		binary.BigEndian.PutUint64(body[8:], uint64(at))
		if err := s.Publish(s.routes[s.route], s.properties, body); err != nil {
			return err
		}
		s.published++
		if s.route++; s.route == len(s.routes) {
			s.route = 0
		}
		if s.offset += s.bodySize; s.offset == len(s.noise) {
			s.offset = 0
		}
	}
	return nil
}
