package store

import (
	"cmp"
	"fmt"
	"log/slog"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/loop"
	"github.com/warrenmq/warren/internal/storage/disk"
)

// Finding is damage. Queue is 0 where it may concern any.
type Finding struct {
	Queue ident.Queue
	// Messages counts the live ones that are known to be lost from this copy.
	Messages int
	Err      error
}

// Checked is what a directory holds.
type Checked struct {
	Queues, Messages int
	Findings         []Finding
}

// Check reads all that a recovery would need, and every segment to its end. It changes nothing.
func Check(directory disk.Directory, salt uint64) (checked Checked, err error) {
	l := loop.NewReal()
	defer l.Stop()
	s, _, _, err := load(l.Loop, Options{Sizes: DefaultSizes, Directory: directory, Salt: salt, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return checked, err
	}
	checked.Findings = s.findings
	for _, c := range s.copiesWhere(func(*Copy) bool { return true }) {
		c.Finalize(c.Last().Index) // the last entries may have been confirmed with no record of it
		checked.Queues, checked.Messages = checked.Queues+1, checked.Messages+c.live.Len()
		for _, l := range c.subqueues {
			for _, g := range l.segments {
				found, err := inspectSegment(directory, g.number, g.length, g.ids)
				lost := found.lacks(&c.live, g.ids)
				if err = cmp.Or(err, found.faultOf(directory, g, &lost)); err != nil {
					checked.Findings = append(checked.Findings, Finding{c.queue, lost.Len(), err})
				}
			}
		}
	}
	names, err := directory.List()
	for _, name := range names {
		if _, orphan := fileNumber(orphanPrefix+segmentPrefix, name); orphan {
			checked.Findings = append(checked.Findings, Finding{Err: fmt.Errorf("%s was set aside after earlier damage, and is not served", directory.Path(name))})
		}
	}
	return checked, err
}
