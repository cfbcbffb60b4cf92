package store

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// fanOut gives each of the first queues all the messages, in an entry each, within one iteration.
func (r *rig) fanOut(queues ident.Queue, messages ...message.Message) {
	r.loop.Do(func() {
		for queue := range queues {
			c := r.store.Copy(queue + 1)
			for _, m := range messages {
				position := queuelog.Position{Epoch: 1, Index: c.Last().Index + 1}
				c.Append(&queuelog.Entry{Position: position, Kind: queuelog.Publish, Safe: true, IDs: message.One(c.NextID(0)), Messages: m}, position.Index)
			}
		}
	})
}

func roomyRig(t *testing.T, journalFile int64) *rig {
	t.Helper()
	directory, sizes := disk.NewMemory(), DefaultSizes
	sizes.JournalFile, sizes.Reserve = journalFile, 0
	r, err := recoverRigWith(t, 1, directory, Options{Sizes: sizes, Directory: directory, Fresh: true})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) expectAfterRestart(queues ident.Queue, messages ...message.Message) {
	r.t.Helper()
	r, err := r.restart()
	if err != nil {
		r.t.Fatal(err)
	}
	for queue := range queues {
		if count := r.store.Copy(queue + 1).Live().Len(); count != len(messages) {
			r.t.Fatalf("queue %d has %d of %d messages", queue+1, count, len(messages))
		}
		for id, want := range messages {
			if got, _ := r.read(queue+1, message.ID(id)); !bytes.Equal(got, want) {
				r.t.Fatalf("queue %d, message %d reads %q", queue+1, id, got)
			}
		}
	}
}

func TestMessagesForManyQueuesAreJournaledOnce(t *testing.T) {
	r := roomyRig(t, 1<<20)
	messages := []message.Message{content(0, 0, 1, 2000), content(0, 1, 1, 2000), content(0, 2, 1, 2000)}
	r.fanOut(50, messages...)
	if written := r.store.journal.end - DefaultSizes.Alignment; written > 3*2100+150*40 {
		t.Errorf("three messages of 2 KB for 50 queues take %d bytes", written)
	}
	r.expectAfterRestart(50, messages...)
}

func TestMessagesThatOnlyBeginAlikeAreNoReference(t *testing.T) {
	r := roomyRig(t, 1<<20)
	first := content(0, 0, 1, 2*sampleSize)
	second := slices.Clone(first)
	second[len(second)-1]++
	r.fanOut(3, first, second)
	r.expectAfterRestart(3, first, second)
}

// Otherwise a start would need as much more time and memory as there are queues.
func TestAJournalFileStandsForNoMoreThanItsSize(t *testing.T) {
	const size, queues = 64 << 10, 100
	r, m := roomyRig(t, size), content(0, 0, 1, 4000)
	r.fanOut(queues, m)
	for queue := range ident.Queue(queues) {
		if sharing := len(r.store.copiesWhere(func(c *Copy) bool { return c.since == r.store.Copy(queue+1).since })); sharing*len(m) > size {
			t.Fatalf("a file of %d bytes stands for %d messages of %d", size, sharing, len(m))
		}
	}
	r.simulation.Run(time.Minute)
	r.expectAfterRestart(queues, m)
}

// A copy holds its own bytes until they are synced, however few the journal has.
func TestReferencesCountAsWaitingForTheDisk(t *testing.T) {
	r, m := roomyRig(t, DefaultSizes.JournalFile), content(0, 0, 1, 1<<20)
	r.loop.Do(func() {
		for queue := range ident.Queue(DefaultSizes.Memory/len(m) + 1) {
			position := queuelog.Position{Epoch: 1, Index: 1}
			r.store.Copy(queue+1).Append(&queuelog.Entry{Position: position, Kind: queuelog.Publish, Safe: true, IDs: message.One(0), Messages: m}, 0)
		}
	})
	if r.store.Pressure() != Behind {
		t.Error("publishes are welcome before the sync")
	}
	if r.simulation.Run(time.Second); r.store.Pressure() != Relaxed || r.store.journal.unsynced != 0 {
		t.Errorf("after the sync, the pressure is %d with %d bytes unsynced", r.store.Pressure(), r.store.journal.unsynced)
	}
}

// The numbers are those on users' disks.
func TestLayoutOfAReference(t *testing.T) {
	got := record{kind: 13, body: []byte("\x02\x03head "), batch: []byte("..two..")}.expand()
	if got.kind != recordEntry || string(got.body) != "head two" {
		t.Errorf("got kind %d with %q", got.kind, got.body)
	}
}
