package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
)

const (
	consumePrefetch = 1000
	consumerTag     = "warren-consume"
	// ackDelay is the longest that a quiet queue delays the acks held back for --count.
	ackDelay = time.Second
)

type consumeFlags struct {
	count                uint64
	idleTimeout          time.Duration
	declare, asJSON, raw bool
	from                 string
}

func newConsumeCommand() *cobra.Command {
	var flags consumeFlags
	cmd := &cobra.Command{
		Use:   "consume QUEUE",
		Short: "Print a queue's messages and remove them",
		Long: `Print a queue's messages, each followed by a newline, until interrupted.

A message is acknowledged only after it has been written out. On a terminal,
control characters are escaped. If the command stops before --count messages
have arrived, it fails. A stream keeps its messages, and --from says where
to begin in it.`,
		Example: `  warren consume jobs
  warren consume jobs --count 1 --idle-timeout 5s
  warren consume jobs --idle-timeout 1s --json >drained.jsonl
  warren consume images --count 1 --raw >logo.png
  warren consume events --from first --idle-timeout 1s`,
		Args: func(cmd *cobra.Command, args []string) error { return usageError(cmd, flags.check(cmd, args)) },
		RunE: func(cmd *cobra.Command, args []string) error {
			return orInterrupted(cmd.Context(), flags.consume(cmd, args[0]))
		},
	}
	cmd.Flags().Uint64VarP(&flags.count, "count", "n", 0, "stop after this many messages")
	cmd.Flags().DurationVar(&flags.idleTimeout, "idle-timeout", 0, "stop once no message has come for this long, such as 2s")
	cmd.Flags().BoolVar(&flags.declare, "declare", false, "create the queue, durable, if it does not exist")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "print each message and its properties as a line of JSON")
	cmd.Flags().BoolVar(&flags.raw, "raw", false, "add no newline after a body")
	cmd.Flags().StringVar(&flags.from, "from", "", "where to begin in a stream: first, last, next, an offset, a time such as 2026-12-31T09:30:00Z, or an interval ago such as 30m")
	return speakingAMQP(cmd)
}

func (f *consumeFlags) check(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) != 1 || args[0] == "":
		return errors.New("name one queue")
	case f.count == 0 && cmd.Flag("count").Changed:
		return errors.New("--count must be at least 1")
	case f.idleTimeout <= 0 && cmd.Flag("idle-timeout").Changed:
		return errors.New("--idle-timeout must be above zero")
	case f.asJSON && f.raw:
		return errors.New("--json and --raw exclude each other")
	case f.declare && cmd.Flag("from").Changed:
		return errors.New("--declare makes no stream, so it excludes --from")
	case cmd.Flag("from").Changed:
		if _, err := topology.ParsePlace(f.from, time.Now()); err != nil {
			return fmt.Errorf("--from: %w", err)
		}
	}
	return client.CheckName("queue name", args[0])
}

func (f *consumeFlags) consume(cmd *cobra.Command, queue string) error {
	connection, err := dialQueue(cmd, queue, f.declare)
	if err != nil {
		return err
	}
	reader := queueReader{
		connection: connection, out: bufio.NewWriterSize(cmd.OutOrStdout(), client.BatchSize),
		print: f.printer(cmd.OutOrStdout()), idleTimeout: f.idleTimeout, wanted: cmp.Or(f.count, math.MaxUint64),
	}
	if err := reader.subscribe(queue, f.from); err != nil {
		return cmp.Or(err, connection.Close())
	}

	err = reader.copy()
	// Cancelling first keeps the last ack from drawing further messages.
	connection.Send(&codec.BasicCancel{ConsumerTag: consumerTag, NoWait: true})
	reader.acknowledge(reader.written)
	closeErr := connection.Close()

	stopped := errors.Is(err, client.ErrIdle) || cmd.Context().Err() != nil && errors.Is(err, context.Cause(cmd.Context()))
	switch {
	case err != nil && !stopped:
		return err
	case closeErr != nil:
		return fmt.Errorf("the last messages printed may be delivered again: %w", closeErr)
	case reader.written < f.count:
		return fmt.Errorf("only %d of %d messages arrived", reader.written, f.count)
	}
	return nil
}

// queueReader copies messages from a queue to the output. A channel's delivery
// tags count from 1, so its counts double as tags.
type queueReader struct {
	connection  *client.Connection
	out         *bufio.Writer
	print       func(io.Writer, *client.Event) error
	idleTimeout time.Duration

	wanted, prefetch, written, acknowledged uint64
}

func (r *queueReader) subscribe(queue, from string) error {
	r.prefetch = min(r.wanted, consumePrefetch)
	if _, err := r.connection.Call(&codec.BasicQos{PrefetchCount: uint16(r.prefetch)}); err != nil {
		return err
	}
	consume := &codec.BasicConsume{Queue: queue, ConsumerTag: consumerTag}
	if from != "" {
		consume.Arguments = field.Table{}.With(message.OffsetHeader, field.String(from))
	}
	_, err := r.connection.Call(consume)
	return err
}

func (r *queueReader) copy() error {
	for idleSince := time.Now(); r.written < r.wanted; {
		wait := ackDelay
		if r.idleTimeout > 0 {
			wait = min(wait, r.idleTimeout-time.Since(idleSince))
		}
		event, err := r.connection.Receive(time.Now().Add(wait))
		switch {
		case err == nil:
			if err := r.writeBatch(event); err != nil {
				return err
			}
			// Each ack draws another message, and one beyond --count would go back
			// to the queue flagged as redelivered. So the last acks wait.
			r.acknowledge(min(r.written, r.wanted-r.prefetch))
			idleSince = time.Now()
		case errors.Is(err, client.ErrIdle) && (r.idleTimeout == 0 || time.Since(idleSince) < r.idleTimeout):
			r.acknowledge(r.written)
		default:
			return err
		}
		if err := r.connection.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// writeBatch writes out the event and those that arrived with it.
func (r *queueReader) writeBatch(event *client.Event) error {
	var err error
	printed := r.written
	for event != nil && err == nil {
		if event.Kind != client.Delivery || event.Tag != printed+1 {
			err = errors.New("the broker sent something other than the next delivery")
			break
		}
		if err = r.print(r.out, event); err != nil {
			break
		}
		if printed++; printed == r.wanted {
			break
		}
		event, err = r.connection.Buffered()
	}
	if err := r.out.Flush(); err != nil {
		return fmt.Errorf("cannot write the output, so the remaining messages stay in the queue: %w", err)
	}
	r.written = printed
	return err
}

func (r *queueReader) acknowledge(count uint64) {
	if count > r.acknowledged {
		r.connection.Ack(count)
		r.acknowledged = count
	}
}
