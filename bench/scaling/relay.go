//go:build linux

package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/warrenmq/warren/internal/cluster/peer"
)

// relay sends batches to its peers and returns theirs, over links like a node's, and does nothing else with them.
// It prints its CPU time for each message that has come back, in nanoseconds.
func relay(ctx context.Context, peers []string, warmUp, duration time.Duration, out io.Writer) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	security, err := peer.Security("relays carry only zeros", "")
	if err != nil {
		return err
	}
	listener, err := net.FileListener(os.NewFile(3, "listener"))
	if err != nil {
		return err
	}
	var trips atomic.Int64
	for _, address := range peers {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		go func() { end(bounce(conn, tls.Client, security, &trips)) }()
	}
	for range peers {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() { end(bounce(conn, tls.Server, security, nil)) }()
	}
	if err := pause(ctx, warmUp); err != nil {
		return err
	}
	var before, after syscall.Rusage
	trips.Store(0)
	if err := errors.Join(syscall.Getrusage(syscall.RUSAGE_SELF, &before), pause(ctx, duration), syscall.Getrusage(syscall.RUSAGE_SELF, &after)); err != nil {
		return err
	}
	used := after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano()
	_, err = fmt.Fprintln(out, float64(used)/float64(trips.Load()))
	time.Sleep(relayLinger)
	return err
}

// gathered lets one system call carry all the records of a batch.
type gathered struct {
	net.Conn
	records *bufio.Writer
}

func (g *gathered) Write(record []byte) (int, error) { return g.records.Write(record) }

func (g *gathered) Read(into []byte) (int, error) {
	if err := g.records.Flush(); err != nil {
		return 0, err
	}
	return g.Conn.Read(into)
}

// bounce returns each batch as it has arrived. The end that counts trips sends the first.
func bounce(conn net.Conn, secure func(net.Conn, *tls.Config) *tls.Conn, security *tls.Config, trips *atomic.Int64) (err error) {
	batch := make([]byte, relayBatch<<10)
	secured := secure(&gathered{conn, bufio.NewWriterSize(conn, 2*len(batch))}, security)
	if trips == nil {
		trips = new(atomic.Int64)
		_, err = io.ReadFull(secured, batch)
	}
	for ; err == nil; trips.Add(relayBatch) {
		if _, err = secured.Write(batch); err == nil {
			_, err = io.ReadFull(secured, batch)
		}
	}
	return err
}
