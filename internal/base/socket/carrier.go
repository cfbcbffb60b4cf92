package socket

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"

	"github.com/warrenmq/warren/internal/base/buffer"
)

const (
	// recordSize is the most that one TLS record holds, and recordOverhead bounds what it adds.
	recordSize, recordOverhead = 16 << 10, 64
	// maxUnasked bounds the records that TLS makes by itself between two of a Writer's writes.
	maxUnasked = 16 << 10
)

var errUnasked = errors.New("the peer asks for too many TLS key updates")

// A carrier lies under TLS, which would make a system call and an iteration for each record.
// Once it has a Writer it only gathers records, so that TLS never waits for the peer.
type carrier struct {
	net.Conn
	// hurried belongs to the reader. While it is set, a read takes only what has arrived.
	hurried bool
	in      *prompt

	mutex              sync.Mutex
	gathering, sealing bool
	records            []byte
}

// Carry returns the connection that a TLS one should be made on.
func Carry(conn net.Conn) net.Conn { return &carrier{Conn: conn, in: newPrompt(conn)} }

// carrierOf returns nils for a connection without TLS, or without a carrier.
func carrierOf(conn net.Conn) (*tls.Conn, *carrier) {
	if secured, isTLS := conn.(*tls.Conn); isTLS {
		if c, carried := secured.NetConn().(*carrier); carried {
			return secured, c
		}
	}
	return nil, nil
}

func (c *carrier) Read(into []byte) (int, error) {
	if c.in == nil {
		return c.Conn.Read(into)
	} else if !c.hurried {
		return c.in.Read(into)
	}
	if n := c.in.readArrived(into); n > 0 {
		return n, nil
	}
	return 0, os.ErrDeadlineExceeded // TLS can go on after this one, and the next read finds any real error
}

// readMore adds the records that have arrived behind a full one.
func (c *carrier) readMore(secured *tls.Conn, into []byte, n int) (total int, err error) {
	c.hurried = c.in != nil
	for total = n; c.hurried && n == recordSize && total < len(into) && err == nil; total += n {
		n, err = secured.Read(into[total:])
	}
	if c.hurried = false; errors.Is(err, os.ErrDeadlineExceeded) {
		err = nil
	}
	return total, err
}

func (c *carrier) Write(record []byte) (int, error) {
	c.mutex.Lock()
	if !c.gathering {
		c.mutex.Unlock()
		return c.Conn.Write(record)
	}
	defer c.mutex.Unlock()
	if !c.sealing && len(c.records) > maxUnasked {
		return 0, errUnasked
	}
	c.records = buffer.Append(c.records, record)
	return len(record), nil
}

func (c *carrier) gather() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.gathering = true
}

// seal has write make records out of about size bytes, and returns them behind any that were waiting.
func (c *carrier) seal(size int, write func() error) ([]byte, error) {
	c.mutex.Lock()
	c.records, c.sealing = buffer.Grow(c.records, size+(size/recordSize+1)*recordOverhead), true
	c.mutex.Unlock()
	err := write()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	records := c.records
	c.records, c.sealing = nil, false
	return records, err
}
