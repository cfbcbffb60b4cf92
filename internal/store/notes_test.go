package store

import (
	"bytes"
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/disk"
	"github.com/warrenmq/warren/internal/message"
	"github.com/warrenmq/warren/internal/replica"
)

func TestNotesAndLanesSurviveRetirementRestartAndInstall(t *testing.T) {
	r, high := newRig(t, 1, disk.NewMemory()), message.Lane(7).Start()
	key := replica.Key{Hash: [16]byte{1}, ID: high, Expires: 9}
	publish := replica.Entry{
		Kind: replica.Publish, Safe: true, IDs: message.One(0), More: []message.Range{message.One(high)},
		Messages: slices.Concat(content(1, 0, 1, 5), content(1, high, 1, 5)), Keys: []replica.Key{key}, KeyLimit: 5,
	}
	die, back := replica.Entry{Kind: replica.Die, Reason: message.Expired}, replica.Entry{Kind: replica.Return}
	die.Subjects.Add(message.One(0))
	back.Subjects.Add(message.One(high))
	check := func(when string, r *rig) {
		notes := r.store.Copy(1).Notes().Common(r.store.Copy(1).Live())
		if found, _ := notes.Keys.Find(key.Hash); found != key || notes.Returns.Of(high) != 2 || notes.Dying[message.Expired].Len() != 1 {
			t.Errorf("%s: the notes are %+v", when, notes)
		}
		if got, _ := r.read(1, high); !bytes.Equal(got, content(1, high, 1, 5)) {
			t.Errorf("%s: the second lane reads %q", when, got)
		}
	}
	for _, entry := range []replica.Entry{publish, die, back, back} {
		r.append(1, entry)
	}
	for _, when := range []string{"from the journal", "after retirement"} {
		var err error
		if r, err = r.restart(); err != nil {
			t.Fatal(err)
		}
		check(when, r)
		r.publish(2, 300, 100)
	}
	other, from := newRig(t, 2, disk.NewMemory()), r.store.Copy(1)
	other.loop.Do(func() {
		c := other.store.Copy(1)
		if !c.Fill(from.Last(), 0, content(1, 0, 1, 5)) || !c.Fill(from.Last(), high, content(1, high, 1, 5)) || !c.Install(from.AppendImage(nil)) {
			t.Error("the copy refuses")
		}
	})
	check("installed", other)
}
