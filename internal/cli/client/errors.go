package client

import (
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

var (
	// ErrIdle means that nothing arrived in time. The connection stays usable.
	ErrIdle = errors.New("nothing arrived in time")
	// ErrCancelled means that the broker ended a consumer.
	ErrCancelled = errors.New("the broker cancelled the consumer: its queue was deleted or its node is down")

	errClosed = errors.New("the connection is closed")
)

// CloseError is the broker's reason for closing the channel or the connection.
type CloseError struct {
	Code codec.Code
	Text string
}

func (e *CloseError) Error() string {
	return fmt.Sprintf("the broker answered %d %s", e.Code, e.Text)
}

// HasCode reports whether err is a CloseError with that code.
func HasCode(err error, code codec.Code) bool {
	closed, ok := errors.AsType[*CloseError](err)
	return ok && closed.Code == code
}

// ReturnError reports a mandatory message that no queue took.
type ReturnError codec.BasicReturn

func (e *ReturnError) Error() string {
	return fmt.Sprintf("the broker returned a message for exchange %q with routing key %q: %d %s",
		e.Exchange, e.RoutingKey, e.Code, e.Text)
}

// CheckName refuses a name that the protocol cannot carry.
func CheckName(what, name string) error {
	if len(name) > field.MaxShortString {
		return fmt.Errorf("the %s has %d bytes; AMQP allows %d", what, len(name), field.MaxShortString)
	}
	return nil
}

// giveUp reports that the broker did not do something in time.
func (c *Connection) giveUp(action string) error {
	c.broken.Store(true)
	if reason := c.blocked.Load(); reason != nil {
		return fmt.Errorf("the broker did not %s within %v: it has blocked publishers (%s)", action, c.timeout, *reason)
	}
	return fmt.Errorf("the broker did not %s within %v", action, c.timeout)
}

func (c *Connection) lost(err error) error {
	c.broken.Store(true)
	if errors.Is(err, io.EOF) {
		return errors.New("the broker dropped the connection without giving a reason")
	}
	return fmt.Errorf("lost the connection to the broker: %w", withoutAddresses(err))
}

func (c *Connection) malformed(format string, values ...any) error {
	c.broken.Store(true)
	return fmt.Errorf("the broker broke the AMQP 0-9-1 protocol: "+format, values...)
}

func withoutAddresses(err error) error {
	// A TLS alert is an OpError without addresses, whose Op says who sent it.
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Addr != nil {
		return operation.Err
	}
	return err
}
