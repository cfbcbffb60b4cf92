package store

import (
	"bytes"
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/storage/disk"
	"github.com/warrenmq/warren/internal/storage/message"
	"github.com/warrenmq/warren/internal/storage/queuelog"
)

func TestAnnotationsAndSubqueuesSurviveRetirementRestartAndInstall(t *testing.T) {
	r, high := newRig(t, 1, disk.NewMemory()), message.Subqueue(7).Start()
	key := queuelog.Key{Hash: [16]byte{1}, ID: high, Expires: 9}
	publish := queuelog.Entry{
		Kind: queuelog.Publish, Safe: true, IDs: message.One(0), More: []message.Range{message.One(high)},
		Messages: slices.Concat(content(1, 0, 1, 5), content(1, high, 1, 5)), Keys: []queuelog.Key{key}, KeyLimit: 5,
	}
	die, back := queuelog.Entry{Kind: queuelog.Die, Reason: message.Expired}, queuelog.Entry{Kind: queuelog.Return}
	die.Subjects.Add(message.One(0))
	back.Subjects.Add(message.One(high))
	check := func(when string, r *rig) {
		annotations := r.store.Copy(1).Annotations().Common(r.store.Copy(1).Live())
		if found, _ := annotations.Keys.Find(key.Hash); found != key || annotations.Returns.Of(high) != 2 || annotations.Dying[message.Expired].Len() != 1 {
			t.Errorf("%s: the annotations are %+v", when, annotations)
		}
		if got, _ := r.read(1, high); !bytes.Equal(got, content(1, high, 1, 5)) {
			t.Errorf("%s: the second subqueue reads %q", when, got)
		}
	}
	for _, entry := range []queuelog.Entry{publish, die, back, back} {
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
