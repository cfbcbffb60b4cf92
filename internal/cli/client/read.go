package client

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

const (
	// The read buffer starts small for the sake of idle connections, and
	// doubles whenever a read fills it. The largest holds any frame.
	smallestRead = 1 << 10
	largestRead  = 2 * largestFrame

	// missedHeartbeats is how many intervals of silence mean a dead broker.
	missedHeartbeats = 2
)

// input is the reading half of a connection.
type input struct {
	buffer []byte
	// unread is the part of buffer that has arrived and is not yet parsed.
	unread []byte
	filled bool
	// silence counts only time spent reading: a caller that was busy elsewhere
	// has no complaint against the broker.
	silence time.Duration
	assembler
}

// Receive returns the next event, waiting until the deadline and then failing
// with ErrIdle. A zero deadline waits for as long as the broker's heartbeats
// come. The event is valid until the next Receive or Buffered.
func (c *Connection) Receive(deadline time.Time) (*Event, error) {
	for {
		if event, err := c.Buffered(); event != nil || err != nil {
			return event, err
		}
		if err := c.read(deadline); err != nil {
			return nil, err
		}
	}
}

// Buffered is like Receive, but returns nil at the end of what has been read.
// Callers use it to do their own per-batch work once per read.
func (c *Connection) Buffered() (*Event, error) {
	for {
		frame, size, malformed := codec.ParseFrame(c.unread, c.frameMax)
		if malformed != nil {
			return nil, c.malformed("%s", malformed.Reason)
		}
		if size > len(c.unread) {
			return nil, nil
		}
		c.unread = c.unread[size:]
		complete, err := c.assemble(frame.Type, frame.Payload)
		if err != nil {
			return nil, err
		}
		if complete {
			return &c.event, nil
		}
	}
}

func (c *Connection) read(deadline time.Time) error {
	if c.buffer == nil || c.filled && len(c.buffer) < largestRead {
		c.buffer = make([]byte, max(2*len(c.buffer), smallestRead))
	}
	kept := copy(c.buffer, c.unread)
	c.unread = c.buffer[:kept]

	began, patience := time.Now(), missedHeartbeats*c.heartbeat
	if dead := began.Add(patience - c.silence); patience > 0 && (deadline.IsZero() || dead.Before(deadline)) {
		deadline = dead
	}
	if err := c.socket.SetReadDeadline(deadline); err != nil {
		return c.lost(err)
	}
	// Checked after the deadline is set, which would undo an earlier wake-up.
	if err := c.interruption(); err != nil {
		return err
	}
	count, err := c.socket.Read(c.buffer[kept:])
	c.unread, c.filled = c.buffer[:kept+count], kept+count == len(c.buffer)
	if count > 0 {
		c.silence = 0
		return nil
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return c.lost(err)
	}
	if cause := c.interruption(); cause != nil {
		return cause
	}
	if c.silence += time.Since(began); patience > 0 && c.silence >= patience {
		return c.lost(fmt.Errorf("no heartbeat for %v", patience))
	}
	return ErrIdle
}
