package socket

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// reading is Read on a pipe, for frames that start with their whole size.
type reading struct {
	net.Conn
	t      *testing.T
	peer   net.Conn
	room   atomic.Int64 // what the latest read could take
	frames [][]byte
	ended  chan error
}

func startReading(t *testing.T) *reading {
	r := &reading{t: t, ended: make(chan error, 1)}
	r.Conn, r.peer = net.Pipe()
	t.Cleanup(func() { _ = r.peer.Close() })
	go func() { r.ended <- Read(r, r.consume) }()
	return r
}

func (r *reading) Read(into []byte) (int, error) {
	r.room.Store(int64(len(into)))
	return r.Conn.Read(into)
}

var errEmptyFrame = errors.New("empty frame")

func (r *reading) consume(data []byte) (used, need int, err error) {
	for len(data)-used >= 4 {
		size := int(binary.BigEndian.Uint32(data[used:]))
		if size == 0 {
			return used, 0, errEmptyFrame
		}
		if used+size > len(data) {
			return used, size, nil
		}
		r.frames = append(r.frames, slices.Clone(data[used:used+size]))
		used += size
	}
	return used, 4, nil
}

func (r *reading) send(data []byte) {
	r.t.Helper()
	if _, err := r.peer.Write(data); err != nil {
		r.t.Fatal(err)
	}
	synctest.Wait()
}

func frame(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	binary.BigEndian.PutUint32(data, uint32(size))
	return data
}

func TestFramesArriveWholeHoweverTheyAreCut(t *testing.T) {
	for seed := range uint64(10) {
		synctest.Test(t, func(t *testing.T) {
			random, r := rand.New(rand.NewPCG(seed, 0)), startReading(t)
			var want [][]byte
			for _, size := range []int{4, idleSize - 1, idleSize, idleSize + 1, 5000, busySize, busySize + 1, 1 << 20, 9, 100} {
				want = slices.Insert(want, random.IntN(len(want)+1), frame(size))
			}
			for rest := bytes.Join(want, nil); len(rest) > 0; {
				size := min(1+random.IntN(1<<random.IntN(20)), len(rest))
				r.send(rest[:size])
				rest = rest[size:]
				time.Sleep(time.Duration(random.IntN(4)) * shrinkAfter) // so that it shrinks inside frames too
			}
			_ = r.peer.Close()
			if err := <-r.ended; !errors.Is(err, io.EOF) || !slices.EqualFunc(r.frames, want, bytes.Equal) {
				t.Errorf("seed %d: got %d of %d frames, or others, and %v", seed, len(r.frames), len(want), err)
			}
		})
	}
}

func TestBufferGrowsUnderLoadAndShrinksWhenQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startReading(t)
		r.send(bytes.Repeat(frame(1024), 1024))
		for range 10 {
			if room := r.room.Load(); room != busySize {
				t.Fatalf("a busy connection reads %d bytes at a time", room)
			}
			time.Sleep(shrinkAfter / 2)
			r.send(frame(1024))
		}
		// Heartbeats must not pass for load.
		for range 5 {
			time.Sleep(shrinkAfter / 2)
			r.send(frame(8))
		}
		if room := r.room.Load(); room != idleSize {
			t.Errorf("a quiet connection keeps %d bytes", room)
		}
	})
}

func TestAnnouncingALargeFrameReservesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startReading(t)
		r.send(append(binary.BigEndian.AppendUint32(nil, 1<<30), make([]byte, 1000)...))
		if room := r.room.Load(); room > 8*1004 {
			t.Errorf("%d bytes are reserved", room)
		}
	})
}

func TestReadEndsWithTheConsumersError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startReading(t)
		r.send(append(frame(8), 0, 0, 0, 0))
		if err := <-r.ended; !errors.Is(err, errEmptyFrame) || len(r.frames) != 1 {
			t.Errorf("got %d frames and %v", len(r.frames), err)
		}
	})
}
