//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
)

// broker is one of the two products.
type broker interface {
	name() string
	// launch starts the nodes of an empty cluster and waits until it serves.
	launch(ctx context.Context, into *rig.Cluster, size int) error
	queueType(r row) string
	// data is the directory of the first node's stored state.
	data(of *rig.Cluster) string
	replication() replication
	// leader is the node that leads the Raft group of the cluster's metadata.
	leader(ctx context.Context, of *rig.Cluster) (*rig.Node, error)
}

// bench is the brokers, ready to start, and a directory for their data.
type bench struct {
	*settings
	workspace string
	// A broker that is left out is nil.
	ours, theirs broker
}

var errRunsFailed = errors.New("some runs failed; --keep keeps the brokers' logs")

// within prepares a bench for use, and removes it afterwards.
func (s *settings) within(ctx context.Context, use func(*bench) error) (err error) {
	if err := rig.RaiseFileLimit(); err != nil {
		return err
	}
	b := &bench{settings: s}
	if b.workspace, err = rig.MakeWorkspace(s.directory); err != nil {
		return err
	}
	defer func() {
		if s.keep {
			rig.Say("data and logs are kept in %s", b.workspace)
		} else {
			err = errors.Join(err, os.RemoveAll(b.workspace))
		}
	}()
	if s.only != "rabbitmq" {
		binary, err := rig.PrepareWarren(ctx, s.warren, s.source, b.workspace)
		if err != nil {
			return err
		}
		b.ours = warren(binary)
	}
	if s.only != "warren" {
		if b.theirs, err = prepareRabbitMQ(ctx, s.rabbitMQ); err != nil {
			return err
		}
	}
	return use(b)
}

// outcome is a broker's rounds of one row, or why they ended.
type outcome[Result any] struct {
	rounds []Result
	err    error
}

func (o outcome[Result]) measured() bool { return o.err == nil && len(o.rounds) > 0 }

func (o outcome[Result]) refused() bool {
	_, refused := errors.AsType[*perf.RefusedError](o.err)
	return refused
}

func (o outcome[Result]) failed() bool { return o.err != nil && !o.refused() }

// excuse stands in a table for a figure that was not measured.
func (o outcome[Result]) excuse() string {
	switch {
	case o.refused():
		return "refused"
	case o.failed():
		return "failed"
	default:
		return absent
	}
}

// experiment is what a row does with a fresh cluster.
type experiment[Result any] struct {
	name         string
	nodes        int
	warrenOnly   bool
	tls, streams bool
	// launch, if set, starts the cluster in place of the broker.
	launch func(into *rig.Cluster) error
	run    func(label string, on broker, c *rig.Cluster) (Result, error)
	format func(Result) string
}

// repeat runs the rounds. Alternating spreads the machine's slow spells over both brokers.
func (e experiment[Result]) repeat(ctx context.Context, b *bench) (warren, rabbitMQ outcome[Result]) {
	for round := 1; round <= b.rounds; round++ {
		e.addRound(ctx, b, b.ours, round, &warren)
		if !e.warrenOnly {
			e.addRound(ctx, b, b.theirs, round, &rabbitMQ)
		}
	}
	return warren, rabbitMQ
}

// addRound does nothing if the broker is left out or has failed the row.
func (e experiment[Result]) addRound(ctx context.Context, b *bench, on broker, round int, into *outcome[Result]) {
	if on == nil || into.err != nil || ctx.Err() != nil {
		return
	}
	label := e.name + " on " + on.name()
	if b.rounds > 1 {
		label += fmt.Sprintf(", round %d of %d", round, b.rounds)
	}
	result, err := e.runOnce(ctx, b, on, label, filepath.Join(b.workspace, fmt.Sprintf("%s-%s-%d", e.name, on.name(), round)))
	switch {
	case ctx.Err() != nil:
	case err != nil:
		into.err = err
		rig.Say("%s: %s", label, rig.OneLine(err))
	default:
		into.rounds = append(into.rounds, result)
		rig.Say("%s: %s", label, e.format(result))
	}
}

func (e experiment[Result]) runOnce(ctx context.Context, b *bench, on broker, label, directory string) (result Result, err error) {
	if err := os.Mkdir(directory, 0o700); err != nil {
		return result, err
	}
	c := &rig.Cluster{Directory: directory, NextPort: b.firstPort, Streams: e.streams}
	defer func() {
		c.Stop()
		if !b.keep {
			err = errors.Join(err, os.RemoveAll(directory))
		}
	}()
	if e.tls {
		if c.Certificate, err = rig.NewCertificate(directory); err != nil {
			return result, err
		}
	}
	rig.Say("%s: starting", label)
	if e.launch != nil {
		err = e.launch(c)
	} else {
		err = on.launch(ctx, c, e.nodes)
	}
	if err != nil {
		return result, err
	}
	if b.only != "" { // one broker by itself is run to be looked into
		for _, node := range c.Nodes {
			rig.Say("%s: %s has pid %d, AMQP on %s, HTTP on %s", label, node.Name, node.ID(), rig.Loopback(node.AMQP), rig.Loopback(node.HTTP))
		}
	}
	result, err = e.run(label, on, c)
	return result, cmp.Or(c.Exited(), err)
}
