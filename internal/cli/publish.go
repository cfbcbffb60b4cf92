package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
	"github.com/warrenmq/warren/internal/storage/message"
)

const publishWindow = 1000

type publishFlags struct {
	exchange, contentType                      string
	headers                                    []string
	whole, declare, transient, allowUnroutable bool
}

func newPublishCommand() *cobra.Command {
	var flags publishFlags
	cmd := &cobra.Command{
		Use:   "publish QUEUE [BODY...]",
		Short: "Publish messages",
		Long: `Publish each BODY as a message or, without any, each line of standard input.

Messages are persistent, and the command succeeds only once a queue has taken
and confirmed every one. With --exchange, the first argument is the routing key.`,
		Example: `  warren publish jobs --declare hello
  seq 1000 | warren publish jobs
  warren publish images --whole --content-type image/png <logo.png
  warren publish --exchange amq.topic orders.new -H region=eu '{"id": 7}'`,
		Args: func(cmd *cobra.Command, args []string) error { return usageError(cmd, flags.check(args)) },
		RunE: func(cmd *cobra.Command, args []string) error { return flags.publish(cmd, args[0], args[1:]) },
	}
	cmd.Flags().StringVarP(&flags.exchange, "exchange", "e", "", "publish to this exchange, taking the first argument as the routing key")
	cmd.Flags().StringArrayVarP(&flags.headers, "header", "H", nil, "add a text header, as `NAME=VALUE`; may be repeated")
	cmd.Flags().StringVar(&flags.contentType, "content-type", "", "set the content type")
	cmd.Flags().BoolVar(&flags.whole, "whole", false, "publish all of standard input as one message")
	cmd.Flags().BoolVar(&flags.declare, "declare", false, "create the queue, durable, if it does not exist")
	cmd.Flags().BoolVar(&flags.transient, "transient", false, "do not ask for the messages to be kept on disk")
	cmd.Flags().BoolVar(&flags.allowUnroutable, "allow-unroutable", false, "succeed even if no queue takes a message")
	return speakingAMQP(cmd)
}

func (f *publishFlags) check(args []string) error {
	switch {
	case len(args) == 0 || args[0] == "" && f.exchange == "":
		return errors.New("name a queue, or a routing key with --exchange")
	case f.whole && len(args) > 1:
		return errors.New("--whole reads standard input, so it takes no BODY")
	case f.declare && f.exchange != "":
		return errors.New("--declare needs a queue, but with --exchange the argument is a routing key")
	}
	return nil
}

func (f *publishFlags) properties() ([]byte, error) {
	var properties message.Properties
	if !f.transient {
		properties.DeliveryMode = message.Persistent
	}
	if err := client.CheckName("content type", f.contentType); err != nil {
		return nil, err
	}
	if f.contentType != "" {
		properties.ContentType = []byte(f.contentType)
	}
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("header %q is not of the form NAME=VALUE", header)
		}
		if err := client.CheckName("header name", name); err != nil {
			return nil, err
		}
		if _, repeated := properties.Headers.Get(name); repeated {
			return nil, fmt.Errorf("header %q is given twice", name)
		}
		properties.Headers = properties.Headers.With(name, field.String(value))
	}
	return properties.Append(nil), nil
}

func (f *publishFlags) publish(cmd *cobra.Command, key string, bodies []string) error {
	properties, err := f.properties()
	if err != nil {
		return usageError(cmd, err)
	}
	route, err := client.NewRoute(codec.BasicPublish{Exchange: f.exchange, RoutingKey: key, Mandatory: !f.allowUnroutable})
	if err != nil {
		return usageError(cmd, err)
	}
	connection, err := dialQueue(cmd, key, f.declare)
	if err != nil {
		return orInterrupted(cmd.Context(), err)
	}
	publisher, err := client.NewPublisher(connection, publishWindow)
	if err != nil {
		return orInterrupted(cmd.Context(), err)
	}
	send := func(body []byte) error { return publisher.Publish(route, properties, body) }
	for _, body := range bodies {
		if err = send([]byte(body)); err != nil {
			break
		}
	}
	if len(bodies) == 0 {
		err = f.publishInput(cmd.InOrStdin(), publisher, send)
	}
	// Settling after a failure too makes the count of confirms below complete.
	err = cmp.Or(err, publisher.Settle())
	_ = publisher.Close() // the confirms have already told the outcome
	if err == nil {
		return nil
	}
	err = f.explain(orInterrupted(cmd.Context(), err))
	if confirmed := publisher.Confirmed(); confirmed > 0 {
		return fmt.Errorf("%w (messages confirmed before that: %d)", err, confirmed)
	}
	return err
}

func (f *publishFlags) explain(err error) error {
	returned, ok := errors.AsType[*client.ReturnError](err)
	switch {
	case !ok:
		return err
	case f.exchange == "":
		return fmt.Errorf("queue %q does not exist or is down; create it with --declare, or see 'warren queue list'", returned.RoutingKey)
	default:
		return fmt.Errorf("exchange %q routes key %q to no running queue; bind one, or pass --allow-unroutable", f.exchange, returned.RoutingKey)
	}
}

// publishInput reads in a goroutine, because a read of standard input cannot
// be interrupted and a failure must not wait for the next line.
func (f *publishFlags) publishInput(input io.Reader, publisher *client.Publisher, send func([]byte) error) error {
	scanner := bufio.NewScanner(input)
	scanner.Buffer(make([]byte, client.BatchSize), client.MaxBodySize)
	scanner.Split(scanWholeLines)
	if f.whole {
		scanner.Split(scanEverything)
	}
	chunks := make(chan []byte)
	go func() {
		defer close(chunks)
		// After a failed read, the scanner offers what it has as if it were complete.
		for scanner.Scan() && scanner.Err() == nil {
			select {
			case chunks <- bytes.Clone(scanner.Bytes()):
			case <-publisher.Failed():
				return
			}
		}
	}()
	for {
		select {
		case <-publisher.Failed():
			return publisher.Err()
		case chunk, more := <-chunks:
			if !more {
				return cmp.Or(publisher.Err(), describeInputError(scanner.Err()))
			}
			if err := cmp.Or(f.sendChunk(chunk, send), publisher.Flush()); err != nil {
				return err
			}
		}
	}
}

func (f *publishFlags) sendChunk(chunk []byte, send func([]byte) error) error {
	if f.whole {
		return send(chunk)
	}
	for line := range bytes.Lines(chunk) {
		if err := send(bytes.TrimSuffix(line, []byte("\n"))); err != nil {
			return err
		}
	}
	return nil
}

func describeInputError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("a message on standard input reaches the limit of %d MiB", client.MaxBodySize>>20)
	default:
		return fmt.Errorf("cannot read standard input: %w", err)
	}
}

// scanWholeLines yields all the complete lines that have arrived, as one token.
func scanWholeLines(data []byte, atEOF bool) (int, []byte, error) {
	end := len(data)
	if !atEOF {
		// The forward search is the fast one, and a long line is searched after every read.
		if bytes.IndexByte(data, '\n') < 0 {
			return 0, nil, nil
		}
		end = bytes.LastIndexByte(data, '\n') + 1
	}
	if end == 0 {
		return 0, nil, nil
	}
	return end, data[:end], nil
}

// scanEverything yields the input as one token, even if it is empty.
func scanEverything(data []byte, atEOF bool) (int, []byte, error) {
	if !atEOF {
		return 0, nil, nil
	}
	return len(data), data, bufio.ErrFinalToken
}
