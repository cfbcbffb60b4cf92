package queuelog_test

import (
	"reflect"
	"testing"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/varint"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

// logOf makes a log whose entries have these epochs.
func logOf(applied queuelog.Index, epochs ...ident.Epoch) *queuelog.Log {
	log := &queuelog.Log{Applied: applied}
	for i, epoch := range epochs {
		log.Extend(at(epoch, queuelog.Index(i+1)))
	}
	return log
}

func expectEpochs(t *testing.T, log *queuelog.Log, epochs ...ident.Epoch) {
	t.Helper()
	if want := at(epochs[len(epochs)-1], queuelog.Index(len(epochs))); log.Last != want {
		t.Fatalf("the log ends at %v, want %v", log.Last, want)
	}
	for i, epoch := range append(epochs, 0) {
		if want := at(epoch, queuelog.Index(i+1)); log.At(want.Index) != want || log.Holds(want) != (epoch != 0) || log.Holds(at(epoch+1, want.Index)) {
			t.Fatalf("want %v and no other there, in %+v", want, log)
		}
	}
}

func TestJudge(t *testing.T) {
	log, partial := logOf(2, 1, 1, 1, 3, 3), queuelog.PartialLog(at(3, 5))
	for _, c := range []struct {
		name            string
		log             *queuelog.Log
		owner           ident.Epoch
		previous, entry queuelog.Position
		want            queuelog.Verdict
	}{
		{"the first entry", logOf(0), 1, at(0, 0), at(1, 1), queuelog.Take},
		{"the next entry", log, 3, at(3, 5), at(3, 6), queuelog.Take},
		{"a new epoch's marker", log, 4, at(3, 5), at(4, 6), queuelog.Take},
		{"only the commit index", log, 3, at(3, 5), at(3, 5), queuelog.Known},
		{"a repeat, which must cut nothing", log, 4, at(1, 3), at(3, 4), queuelog.Known},
		{"a repeat of what is applied", log, 4, at(1, 1), at(1, 2), queuelog.Known},
		{"another epoch's entry in place of the first pending one", log, 4, at(1, 2), at(4, 3), queuelog.Take},
		{"another epoch's entry in place of an applied one", log, 4, at(1, 1), at(4, 2), queuelog.Mismatch},
		{"a gap", log, 3, at(3, 6), at(3, 7), queuelog.Mismatch},
		{"another history", log, 4, at(2, 4), at(4, 5), queuelog.Mismatch},
		{"a predecessor that the owner has forgotten", log, 4, at(0, 6), at(4, 7), queuelog.Mismatch},
		{"a deposed owner", log, 2, at(1, 3), at(2, 4), queuelog.Mismatch},
		{"a partial copy", &partial, 3, at(3, 5), at(3, 6), queuelog.Mismatch},
	} {
		if got := c.log.Judge(c.owner, c.previous, c.entry); got != c.want {
			t.Errorf("%s: verdict %d, want %d", c.name, got, c.want)
		}
	}
}

func TestExtendCutsFromItsIndex(t *testing.T) {
	log := logOf(0, 1, 1, 2, 2, 4)
	expectEpochs(t, log, 1, 1, 2, 2, 4)
	log.Extend(at(5, 4))
	expectEpochs(t, log, 1, 1, 2, 5)
	// A later owner may bring entries of an epoch older than those they replace.
	log.Extend(at(1, 3))
	log.Extend(at(1, 4))
	expectEpochs(t, log, 1, 1, 1, 1)
}

func TestSettledLeavesOutWhatMayBeReplaced(t *testing.T) {
	log := logOf(3, 1, 1, 2, 3, 4)
	settled := log.Settled()
	expectEpochs(t, &settled, 1, 1, 2)
	settled.Extend(at(2, 4))
	expectEpochs(t, &settled, 1, 1, 2, 2)
	expectEpochs(t, log, 1, 1, 2, 3, 4)
}

func TestPartialLogIsWholeOnceAnOwnerExtendsIt(t *testing.T) {
	log := queuelog.PartialLog(at(2, 9))
	if !log.Settled().Partial || log.Base() != at(2, 9) || log.Holds(at(2, 8)) {
		t.Fatalf("want a partial log that knows only its base: %+v", log)
	}
	if log.Extend(at(3, 10)); log.Partial || !log.Holds(at(2, 9)) {
		t.Fatalf("want a whole log: %+v", log)
	}
}

func TestOldEpochsAreForgottenOnlyOnceApplied(t *testing.T) {
	const count = 200
	applied, pending := logOf(0), logOf(0)
	for i := queuelog.Index(1); i <= count; i++ {
		pending.Extend(at(ident.Epoch(i), i))
		applied.Extend(at(ident.Epoch(i), i))
		applied.Applied = i
	}
	if !pending.Holds(at(1, 1)) {
		t.Error("an entry that is not applied was forgotten")
	}
	if applied.Holds(at(1, 1)) || !applied.Holds(at(count-60, count-60)) {
		t.Errorf("want only the recent epochs: %+v", applied)
	}
}

func TestLogSurvivesEncodingAndNoPartOfItPasses(t *testing.T) {
	for _, log := range []queuelog.Log{*logOf(0), *logOf(2, 1, 1, 300, 301), queuelog.PartialLog(at(2, 1<<40))} {
		encoded := log.Append(nil)
		in := varint.NewReader(encoded)
		if got := queuelog.ReadLog(&in); in.Err() != nil || in.More() || !reflect.DeepEqual(got, log) {
			t.Errorf("read %+v (%v), want %+v", got, in.Err(), log)
		}
		for size := range encoded {
			in := varint.NewReader(encoded[:size])
			if queuelog.ReadLog(&in); in.Err() == nil {
				t.Errorf("%d of %d bytes passed for %+v", size, len(encoded), log)
			}
		}
	}
}

func at(epoch ident.Epoch, index queuelog.Index) queuelog.Position {
	return queuelog.Position{Epoch: epoch, Index: index}
}
