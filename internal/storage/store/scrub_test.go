package store

import (
	"slices"
	"testing"
	"time"

	"github.com/warrenmq/warren/internal/storage/disk"
)

func TestScrubRunsAtBootAndThenDaily(t *testing.T) {
	r := backlog(t)
	r.simulation.Run(time.Minute)
	segments, journal := r.files(segmentPrefix), r.files(journalPrefix)
	expectFound := func(name string, notBefore, within time.Duration) {
		t.Helper()
		before := r.damaged.Len()
		if err := flipByte(name, 60, r.disk); err != nil {
			t.Fatal(err)
		}
		if r.simulation.Run(notBefore); r.damaged.Len() > before {
			t.Fatalf("%s was read within %v", name, notBefore)
		}
		if r.simulation.Run(within); r.damaged.Len() == before {
			t.Fatalf("the damage in %s is not found", name)
		}
	}
	r.loop.Do(r.store.Reported)
	expectFound(segments[0], 0, time.Second)
	for _, name := range segments[1:3] {
		expectFound(name, scrubInterval-time.Minute, time.Minute+time.Second)
	}
	// The journal is not read but written anew, so no damage stays in it for more than a day.
	if r.simulation.Run(time.Minute); slices.Contains(r.files(journalPrefix), journal[0]) {
		t.Errorf("%s is still needed", journal[0])
	}
}

func TestScrubKeepsToItsRate(t *testing.T) {
	r := newRig(t, 1, disk.NewMemory())
	const count, size = 8, 2 << 20
	r.publish(1, count, size)
	r.simulation.Run(time.Minute)
	if err := flipByte(slices.Max(r.files(segmentPrefix)), 60, r.disk); err != nil {
		t.Fatal(err)
	}
	began := r.simulation.Now()
	r.loop.Do(r.store.Reported)
	r.simulation.RunUntil(time.Minute, func() bool { return r.damaged.Len() > 0 })
	if took, least := r.simulation.Now().Sub(began), (count-1)*size*time.Second/scrubRate; took < least || took > 2*least {
		t.Errorf("the last segment was read after %v, want about %v", took, least)
	}
}

func TestDamagedSegmentIsRewrittenOnceItsLossIsGivenUp(t *testing.T) {
	for _, offset := range []int64{0, 18, 60} {
		for _, scrubbed := range []bool{true, false} {
			r := backlog(t)
			r.simulation.Run(time.Minute)
			if err := flipByte(r.files(segmentPrefix)[0], offset, r.disk); err != nil {
				t.Fatal(err)
			}
			if scrubbed {
				r.loop.Do(r.store.Reported)
			} else {
				r.intact()
			}
			r.simulation.Run(time.Minute)
			for _, ids := range r.damaged.Ranges() {
				r.settle(1, ids.First, ids.End)
			}
			r.simulation.Run(time.Minute)
			live := r.store.Copy(1).Live().Len()
			if checked, err := Check(r.disk, 7); err != nil || len(checked.Findings) > 0 || checked.Messages != live || r.intact() != live {
				t.Errorf("offset %d, scrubbed %v: %+v and %v, with %d live", offset, scrubbed, checked, err, live)
			}
		}
	}
}
