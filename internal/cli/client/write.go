package client

import (
	"errors"
	"os"
	"time"

	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

// Send buffers a method that has no answer.
func (c *Connection) Send(method codec.Method) {
	c.out = codec.AppendMethod(c.out, onlyChannel, method)
}

// Ack buffers an acknowledgement of every delivery up to tag.
func (c *Connection) Ack(tag uint64) {
	c.out = codec.AppendAck(c.out, onlyChannel, tag, true)
}

// AckOnly buffers an acknowledgement of one delivery.
func (c *Connection) AckOnly(tag uint64) {
	c.out = codec.AppendAck(c.out, onlyChannel, tag, false)
}

// Flush writes everything buffered, in one system call if the socket has room.
func (c *Connection) Flush() error {
	if len(c.out) == 0 {
		return nil
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	if err := c.socket.SetWriteDeadline(time.Now().Add(c.timeout)); err != nil {
		return c.lost(err)
	}
	// Checked after the deadline is set, which would undo an earlier wake-up.
	if err := c.interruption(); err != nil {
		return err
	}
	written, err := c.socket.Write(c.out)
	c.out = c.out[:copy(c.out, c.out[written:])]
	switch {
	case err == nil:
		return nil
	case !errors.Is(err, os.ErrDeadlineExceeded):
		return c.lost(err)
	}
	if cause := c.interruption(); cause != nil {
		return cause
	}
	return c.giveUp("read what was sent")
}

// startHeartbeats uses a timer, so that an idle connection needs no goroutine.
func (c *Connection) startHeartbeats() {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.pulse = time.AfterFunc(c.heartbeat/2, c.sendHeartbeat)
}

func (c *Connection) sendHeartbeat() {
	c.writing.Lock()
	defer c.writing.Unlock()
	// Either state may have left half a frame on the wire.
	if c.life.Err() != nil || c.broken.Load() {
		return
	}
	frame := codec.AppendHeartbeat(nil)
	err := c.socket.SetWriteDeadline(time.Now().Add(hurriedTimeout))
	written := 0
	if err == nil {
		written, err = c.socket.Write(frame)
	}
	// A full socket needs no heartbeat, and the reader will notice a dead one.
	if written > 0 && written < len(frame) {
		c.end(c.lost(err))
	}
	c.pulse.Reset(c.heartbeat / 2)
}
