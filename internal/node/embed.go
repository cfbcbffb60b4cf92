package node

import (
	"context"
	"errors"
	"log/slog"

	"github.com/warrenmq/warren/internal/node/config"
)

// ErrKilled, as the cause of its context's end, has a node stop at once. To the others that is a crash.
var ErrKilled = errors.New("the node was killed")

// Addresses are where a node listens. Cluster is empty if it has no such port.
type Addresses struct{ AMQP, HTTP, Cluster string }

// Embed is Run inside another program, whose signals and memory it leaves alone.
// The settings must name an AMQP and an HTTP address. It calls ready when it first serves.
func Embed(ctx context.Context, settings config.Node, log *slog.Logger, ready func(Addresses)) error {
	p := newProcess(settings, log)
	p.embedded = func() {
		ready(Addresses{p.clientListeners[0].Addr().String(), p.httpListeners[0].Addr().String(), p.advertised})
	}
	return p.runToEnd(ctx)
}
