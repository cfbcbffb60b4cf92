package peer

import (
	"fmt"
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/base/buffer"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
)

type localEnd struct {
	link     Link
	received func(head, tail []byte)
}

func (e *localEnd) Opened(_ ident.Node, link Link) { e.link = link }
func (e *localEnd) Closed(ident.Node)              { e.link = nil }

func (e *localEnd) Received(from ident.Node, frame []byte) error {
	return e.ReceivedParts(from, frame, nil)
}

func (e *localEnd) ReceivedParts(_ ident.Node, head, tail []byte) error {
	e.received(head, tail)
	return nil
}

func TestALoopbackKeepsOrderAndCopiesOnlyHeads(t *testing.T) {
	l := loop.NewSimulation(1).NewLoop()
	var sender, receiver localEnd
	var got, want []string
	var tails [][]byte
	scratch := make([]byte, 0, 16)
	send := func() {
		tail := fmt.Append(buffer.Get(0), "tail ", len(want))
		scratch = fmt.Append(scratch[:0], "head ", len(want))
		want, tails = append(want, string(scratch)+string(tail)), append(tails, tail)
		sender.link.Send(scratch, tail)
		l.Recycle(tail)
	}
	receiver.received = func(head, tail []byte) {
		if &tail[0] != &tails[len(got)][0] {
			t.Errorf("the tail of frame %d was copied", len(got))
		}
		if len(got)%3 == 0 {
			send() // it would get the buffer of a frame that is waiting, if that were back in the pool
		}
		got = append(got, string(head)+string(tail))
	}
	l.Do(func() { Loopback(l.Loop, 1, &sender, &receiver) })
	for _, count := range []int{1, 100, 2 * maxSpareFrames, 5} {
		l.Do(func() {
			for range count {
				send()
			}
		})
		if !slices.Equal(got, want) || sender.link.Backlog() != 0 {
			t.Fatalf("after an iteration of %d, %d of %d frames have arrived, or they differ", count, len(got), len(want))
		}
	}
}
