package store

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/message"
)

func TestNoDamageToTheJournalCostsAMessageThatASegmentHas(t *testing.T) {
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := newRig(t, seed, disk.NewMemory())
		r.publish(1, 60+random.IntN(100), 100)
		r.settle(1, 0, message.ID(random.IntN(30)))
		if random.IntN(2) == 0 {
			r.simulation.Run(3 * sweepInterval)
		}
		r.publish(1, 1+random.IntN(5), 100)
		r.simulation.Run(100 * time.Millisecond)
		live, listed := r.store.Copy(1).Live().Clone(), message.Set{}
		for _, g := range r.store.Copy(1).subqueue(0).segments {
			if g.listed {
				listed.Add(g.ids)
			}
		}
		stored := live.Common(&listed)

		files := r.files(journalPrefix)
		name, offset := files[random.IntN(len(files))], 1+random.Int64N(tinySizes.JournalFile-1)>>random.IntN(6)
		harm := flip(offset)
		if seed%2 == 0 {
			harm = func(name string, d *disk.Memory) error {
				return withFile(d.Open, name, func(file disk.File) error { return file.Resize(offset) })
			}
		}
		if err := errors.Join(harm(name, r.disk), withFile(r.disk.Open, name, disk.File.Sync)); err != nil {
			t.Fatal(err)
		}
		// The last start comes after the damaged file has retired.
		for start := range 3 {
			if start > 0 {
				r.disk = r.disk.PowerCut(random)
			}
			r = newRig(t, seed, r.disk)
			c := r.store.Copy(1)
			r.intact()
			kept := c.Live().Common(&stored)
			if kept.RemoveAll(&r.damaged); kept.Len() != stored.Len() {
				t.Fatalf("seed %d, start %d: kept %v, and the segments have %v\n%s", seed, start, kept.Ranges(), stored.Ranges(), &r.log)
			}
			if kept := c.Live().Common(&live); start == 0 && kept.Len() < live.Len() && r.store.TakeLoss(1) == 0 {
				t.Fatalf("seed %d: kept %v of %v, and counted no loss", seed, kept.Ranges(), live.Ranges())
			}
			if r.publish(1, 1, 100); start == 1 {
				r.loop.Do(r.store.Reported)
				r.simulation.Run(4 * sweepInterval)
			}
		}
		if _, damaged := r.store.Doubtful(); damaged {
			t.Fatalf("seed %d: the journal is still damaged\n%s", seed, &r.log)
		}
	}
}
