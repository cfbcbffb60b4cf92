package perf

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/warrenmq/warren/internal/cli/client"
)

const progressInterval = 250 * time.Millisecond

// Options say where and how a workload runs.
type Options struct {
	// Nodes are the amqp:// URLs of the broker's nodes. Clients use the first.
	Nodes []*url.URL
	// TLSConfig is for amqps:// URLs, as in client.Options.
	TLSConfig *tls.Config
	// Processes are the ids of the broker's processes, if they run on this machine.
	Processes []int
	// QueueType is sent as x-queue-type unless it is empty.
	QueueType string
	// KeepQueues leaves the queues on the broker.
	KeepQueues bool
	// Earlier, if set, makes a start confirm on the last of an earlier run's
	// queues, and fail unless the broker still has all that the run left.
	Earlier Kept
	// Timeout bounds each wait for the broker; zero means client.DefaultTimeout.
	Timeout time.Duration
	// Filled, if set, is called before a backlog is drained.
	Filled func() error
	// Progress, if set, is called a few times a second, from one goroutine.
	Progress func(Progress)
}

// Progress is how far a run has come.
type Progress struct {
	Phase   string
	Elapsed time.Duration
	// Count is the units done so far, and Total the number to do, if that is fixed.
	Count, Total uint64
}

// run is the state that one run's goroutines share.
type run struct {
	Workload
	Options
	prefix string
	broker string
	began  time.Time
	// attempted is the number of queues that may exist.
	attempted atomic.Int64

	status    atomic.Pointer[status]
	measuring atomic.Bool
	stopping  atomic.Bool
}

type status struct {
	phase string
	count func() uint64
	total int
}

// Run runs a workload and removes the queues it made, also if it fails or ctx ends.
func Run(ctx context.Context, workload Workload, options Options) (Result, error) {
	options.Timeout = cmp.Or(options.Timeout, client.DefaultTimeout)
	r := &run{Workload: workload, Options: options, prefix: "warren-perf-" + strings.ToLower(rand.Text()[:8])}
	r.began = time.Now()
	if err := r.check(ctx); err != nil {
		return Result{}, err
	}
	r.enter("preparing", nil, 0)
	defer r.reportProgress()()

	scenario := [...]func(context.Context) (Result, error){
		Flow: r.flow, Crowd: r.crowd, Drain: r.drain, Start: r.start, Churn: r.churn,
		Backlog: r.backlog, IdleQueues: r.idleQueues, IdleConnections: r.idleConnections, IdleBindings: r.idleBindings,
	}[r.Kind]
	result, err := scenario(ctx)
	result.Workload, result.Broker, result.Unit = r.Name, r.broker, r.Kind.Unit()
	if !r.KeepQueues {
		return result, errors.Join(err, r.deleteQueues(context.WithoutCancel(ctx)))
	}
	result.Kept = Kept{prefix: r.prefix, queues: int(r.attempted.Load())}
	if r.Kind == Backlog {
		result.Kept.messages = r.Messages
	}
	return result, err
}

// check refuses, before anything is declared, what would fail or mislead later.
func (r *run) check(ctx context.Context) error {
	if err := r.Validate(); err != nil {
		return err
	}
	if len(r.Nodes) < r.ClusterSize {
		return fmt.Errorf("workload %s needs the addresses of %d nodes", r.Name, r.ClusterSize)
	}
	if r.Kind.MeasuresMemory() && len(r.Processes) == 0 {
		return fmt.Errorf("workload %s needs the broker's process id", r.Name)
	}
	if r.TLS && r.Nodes[0].Scheme != "amqps" {
		return fmt.Errorf("workload %s needs an amqps:// address", r.Name)
	}
	if _, err := ProcessorTime(r.Processes); err != nil {
		return err
	}
	connection, err := r.dial(ctx, 0)
	for r.Kind == Start && notYetServing(err) && time.Since(r.began) < r.Timeout && pause(ctx, time.Millisecond) == nil {
		connection, err = r.dial(ctx, 0)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	var isWarren bool
	r.broker, isWarren = identify(connection.Server())
	if err := connection.Close(); err != nil {
		return err
	}
	// Other brokers ignore x-replication-factor, and would be timed with one copy.
	if r.Copies > 1 && !isWarren && r.QueueType != Quorum {
		return fmt.Errorf("workload %s needs the queue type %s on %s", r.Name, Quorum, r.broker)
	}
	return nil
}

// notYetServing includes a reset, since a starting broker may open its port and close it again to see that it is free.
func notYetServing(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ECONNRESET)
}

func (r *run) dial(ctx context.Context, node int) (*client.Connection, error) {
	return client.Dial(ctx, r.Nodes[node], client.Options{Name: "warren perf " + r.Name, Timeout: r.Timeout, TLS: r.TLSConfig})
}

func (r *run) enter(phase string, count func() uint64, total int) {
	r.status.Store(&status{phase, count, total})
}

// reportProgress starts the reports and returns the function that ends them.
func (r *run) reportProgress() (stop func()) {
	if r.Progress == nil {
		return func() {}
	}
	began, stopped := time.Now(), make(chan struct{})
	go func() {
		for ticks := time.Tick(progressInterval); ; {
			current := r.status.Load()
			progress := Progress{Phase: current.phase, Elapsed: time.Since(began), Total: uint64(current.total)}
			if current.count != nil {
				progress.Count = current.count()
			}
			r.Progress(progress)
			select {
			case <-ticks:
			case <-stopped:
				return
			}
		}
	}()
	// The send is unbuffered, so no report is under way or follows once it is done.
	return func() { stopped <- struct{}{} }
}

// together runs the tasks at once and returns the first error, which also ends
// the others' context.
func together(ctx context.Context, tasks int, task func(ctx context.Context, index int) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var group sync.WaitGroup
	var failed atomic.Bool
	for index := range tasks {
		group.Go(func() {
			if err := task(ctx, index); err != nil {
				failed.Store(true)
				fail(err)
			}
		})
	}
	group.Wait()
	if failed.Load() {
		return context.Cause(ctx)
	}
	return nil
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
