// Package operator carries out an operator's commands: changes of the catalog, moves, drains, promotions,
// and the closing of connections. It reads the cluster through package report.
package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/cluster/consensus"
)

// maxProposed is how many commands are on their way at one time, each within the proposal time-out.
const maxProposed = 2048

var errNoMajority = errors.New("a majority of the cluster's nodes did not answer in time; the change may still take effect")

// Options configure an Operator.
type Options struct {
	Node      ident.Node
	Catalog   *catalog.Catalog
	Consensus *consensus.Consensus
	Reporter  *report.Reporter
}

// Operator belongs to a loop. Its methods take their own iterations.
type Operator struct {
	options Options
	loop    *loop.Real
	// unrecorded logouts hold on this node until the catalog has them.
	unrecorded map[catalog.Logout]bool
}

// New makes an Operator.
func New(l *loop.Real, options Options) *Operator {
	return &Operator{options: options, loop: l, unrecorded: map[catalog.Logout]bool{}}
}

// Read lends the catalog for one iteration. Its records may be kept.
func (o *Operator) Read(read func(*catalog.Catalog)) error { return o.options.Reporter.Read(read) }

// Propose has commands applied in order, and returns once every node in touch acts on them.
// A change of the policies has reached every queue by then.
func (o *Operator) Propose(ctx context.Context, commands ...catalog.Command) ([]catalog.Outcome, error) {
	outcomes, err := o.propose(ctx, commands)
	if err == nil && slices.ContainsFunc(commands, func(c catalog.Command) bool { return c.PutPolicy != nil || c.DeletePolicy != nil }) {
		if err = o.FinishSweeps(ctx); err == nil {
			_, err = o.propose(ctx, []catalog.Command{{}}) // for the other nodes to apply any step that the leader has proposed
		}
	}
	return outcomes, err
}

// FinishSweeps takes the changes of policies so far to all queues. The leader would do so too, but more slowly.
func (o *Operator) FinishSweeps(ctx context.Context) error {
	for upTo := catalog.Index(0); ; {
		var step catalog.Command
		var due bool
		if err := o.Read(func(c *catalog.Catalog) {
			upTo = cmp.Or(upTo, c.Index())
			step, due = c.Rematch(upTo)
		}); err != nil || !due {
			return err
		}
		if _, err := o.propose(ctx, []catalog.Command{step}); err != nil {
			return err
		}
	}
}

func (o *Operator) propose(ctx context.Context, commands []catalog.Command) (all []catalog.Outcome, err error) {
	for len(all) < len(commands) {
		var outcomes []catalog.Outcome
		done := make(chan struct{})
		if !o.loop.Do(func() {
			chunk := o.nextChunk(commands[len(all):])
			awaited := len(chunk)
			outcomes = make([]catalog.Outcome, len(chunk))
			for i, command := range chunk {
				o.options.Consensus.Propose(command, func(outcome catalog.Outcome) {
					if outcomes[i], awaited = outcome, awaited-1; awaited == 0 {
						close(done)
					}
				})
			}
		}) {
			return nil, report.ErrUnavailable
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-done:
		}
		if all = append(all, outcomes...); slices.Contains(outcomes, catalog.NoMajority) {
			return nil, errNoMajority
		} else if slices.Contains(outcomes, catalog.Unspoken) {
			return nil, catalog.ErrUnspoken
		}
	}
	return all, nil
}

// nextChunk returns the first commands, as many as are applied together. The time-out of the rest has yet to begin.
func (o *Operator) nextChunk(commands []catalog.Command) (chunk []catalog.Command) {
	var load catalog.Load
	for _, command := range commands[:min(len(commands), maxProposed)] {
		if command = o.options.Catalog.Gradually(command); !load.Add(o.options.Catalog, &command) {
			break
		}
		chunk = append(chunk, command)
	}
	return chunk
}

func refusalf(format string, values ...any) report.Refusal {
	return report.Refusal(fmt.Sprintf(format, values...))
}

// change proposes what an iteration decides on, and decides again if the catalog had moved on. A nil command needs no change.
func (o *Operator) change(ctx context.Context, decide func(*catalog.Catalog) (*catalog.Command, error)) error {
	const attempts = 20
	for range attempts {
		var command *catalog.Command
		var refusal error
		if err := o.Read(func(c *catalog.Catalog) { command, refusal = decide(c) }); err != nil {
			return err
		} else if command == nil {
			return refusal
		}
		if outcomes, err := o.Propose(ctx, *command); err != nil || outcomes[0] == catalog.Done {
			return err
		}
	}
	return report.Refusal("the cluster kept changing meanwhile; try again")
}
