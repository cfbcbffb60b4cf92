package catalog_test

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// drawBatch draws what some member might propose now, or might have a while ago.
func drawBatch(t *rapid.T, c cluster) catalog.Batch {
	member := rapid.SampledFrom(c.Members()).Draw(t, "member")
	connection := catalog.Connection{Boot: member.Boot, Number: rapid.Uint64Range(1, 2).Draw(t, "connection")}
	unnumbered := func(command catalog.Command) catalog.Batch {
		return catalog.Batch{Node: member.ID, Commands: []catalog.Command{command}}
	}
	switch kind := rapid.IntRange(0, 15).Draw(t, "kind"); {
	case kind == 5 || member.Boot == 0:
		return unnumbered(c.registration(member.ID))
	case kind == 6:
		return unnumbered(join(ident.Node(rapid.IntRange(1, 5).Draw(t, "node")), rapid.SampledFrom([]string{"n2", "n3"}).Draw(t, "name")))
	case kind == 7:
		return unnumbered(c.verdict(member.ID, rapid.SampledFrom([]catalog.Health{catalog.Lost, catalog.Suspect, catalog.Running}).Draw(t, "health")))
	case kind == 1, kind == 12:
		return unnumbered(drawAccess(t))
	case kind == 2:
		return unnumbered(drawPolicy(t))
	case kind == 13:
		return unnumbered(catalog.Command{SetParameter: oneOf(t, "parameter", catalog.TextParameter("p", "<text>"), &catalog.Parameter{Name: "p"})})
	case kind == 14 && len(c.Queues()) > 0:
		queue := oneOf(t, "queue", c.Queues()...)
		change := &catalog.Change{Queue: queue.ID, Version: queue.Version, Nodes: []ident.Node{queue.Owner}}
		return unnumbered(oneOf(t, "mode", catalog.Command{Persist: change}, catalog.Command{Relax: change}))
	}
	batch := catalog.Batch{Node: member.ID, Boot: member.Boot, First: max(1, c.Sequence(member.ID)+rapid.Uint64Range(0, 1).Draw(t, "new"))}
	for range 3 {
		binding, name := anyBinding.Draw(t, "binding"), rapid.SampledFrom([]string{"a", "b", "c", "d", "e"}).Draw(t, "queue")
		if queue := c.Vhost(vhost).Queue(name); queue != nil && binding.Queue != 0 {
			binding.Queue = queue.ID
		}
		batch.Commands = append(batch.Commands, rapid.SampledFrom([]catalog.Command{
			{Bind: binding}, {DeclareExchange: anyDefinition.Draw(t, "exchange")}, declareQueue(name, connection), declareQueue(name, catalog.Connection{}),
			{Release: &connection}, {Unbind: binding}, {DeleteQueue: &catalog.DeleteQueue{Queue: binding.Queue}},
			{DeleteExchange: &catalog.DeleteExchange{Vhost: vhost, Name: binding.Source}},
		}).Draw(t, "command"))
	}
	return batch
}

func (c cluster) restore(data []byte) {
	snapshot, err := catalog.Decode[catalog.Snapshot](data)
	if err != nil {
		c.t.Fatal(err)
	}
	c.Restore(snapshot)
}

func sameLogin(a, b *catalog.User) bool {
	return a.Created == b.Created && reflect.DeepEqual(a.Password, b.Password)
}

func TestARestoredCatalogBehavesLikeTheOriginal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		original, twin := newCluster(t), newCluster(t)
		t.Repeat(map[string]func(*rapid.T){
			"apply": func(t *rapid.T) {
				batch := drawBatch(t, original)
				if got, want := twin.apply(batch), original.apply(batch); !slices.Equal(got, want) {
					t.Fatalf("%s: got %v, want %v", batch.Encode(), got, want)
				}
				if got, want := twin.TakeChanges(), original.TakeChanges(); !reflect.DeepEqual(got, want) {
					t.Fatalf("%s: got changes %+v, want %+v", batch.Encode(), got, want)
				}
			},
			"restore": func(t *rapid.T) {
				if rapid.Bool().Draw(t, "into an empty catalog") {
					twin.Catalog = catalog.New()
				}
				twin.restore(original.Snapshot().Encode())
				twin.TakeChanges()
			},
			"": func(t *rapid.T) {
				if got, want := twin.Snapshot().Encode(), original.Snapshot().Encode(); !bytes.Equal(got, want) {
					t.Fatalf("got %s, want %s", got, want)
				}
				// Equal bytes would hide what the encoding leaves out.
				if !reflect.DeepEqual(twin.Queues(), original.Queues()) || !reflect.DeepEqual(twin.Members(), original.Members()) ||
					!maps.Equal(factsOf(twin), factsOf(original)) || !reflect.DeepEqual(twin.Parameters(), original.Parameters()) ||
					!reflect.DeepEqual(twin.Vhost(vhost).Exchanges(), original.Vhost(vhost).Exchanges()) ||
					!slices.EqualFunc(twin.Users(), original.Users(), sameLogin) || twin.Vhost(vhost).Declared() != original.Vhost(vhost).Declared() {
					t.Fatalf("the records differ after %s", twin.Snapshot().Encode())
				}
				for _, member := range original.Members() {
					if got, want := twin.Owned(member.ID), original.Owned(member.ID); got != want {
						t.Fatalf("%s owns %d queues, want %d", member.Name, got, want)
					}
				}
			},
		})
	})
}

// A follower knows only what a catalog's changes have told it.
type follower struct {
	queues map[ident.Queue]*catalog.Queue
	edges  map[edge]catalog.ExchangeType
}

func (f follower) follow(t *rapid.T, changes catalog.Changes) {
	followBindings(t, f.edges, changes)
	for _, change := range changes.Queues {
		if change.Old != nil {
			if !reflect.DeepEqual(change.Old, f.queues[change.Old.ID]) {
				t.Fatalf("a change starts from %+v, want %+v", change.Old, f.queues[change.Old.ID])
			}
			delete(f.queues, change.Old.ID)
		}
		if change.New != nil {
			if f.queues[change.New.ID] != nil {
				t.Fatalf("%+v is new twice", change.New)
			}
			f.queues[change.New.ID] = change.New
		}
	}
}

func TestRestoreTellsALaggingNodeWhatItMissed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		leader, lagging := newCluster(t), newCluster(t)
		want := follower{map[ident.Queue]*catalog.Queue{}, map[edge]catalog.ExchangeType{}}
		got := follower{map[ident.Queue]*catalog.Queue{}, map[edge]catalog.ExchangeType{}}
		for range 4 {
			// These changes are still untaken when the snapshot comes.
			for range 3 {
				batch := drawBatch(t, leader)
				leader.apply(batch)
				lagging.apply(batch)
			}
			for range 5 {
				leader.apply(drawBatch(t, leader))
			}
			lagging.restore(leader.Snapshot().Encode())
			want.follow(t, leader.TakeChanges())
			got.follow(t, lagging.TakeChanges())
			if !maps.Equal(got.edges, want.edges) || !reflect.DeepEqual(got.queues, want.queues) {
				t.Fatalf("the changes add up to %+v, want %+v", got, want)
			}
		}
	})
}

// A snapshot is encoded on another goroutine, while the catalog moves on.
func TestLaterCommandsLeaveASnapshotAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newCluster(t)
		for range 3 {
			snapshot, want := c.Snapshot(), c.Snapshot().Encode()
			for range 6 {
				c.apply(drawBatch(t, c))
			}
			if got := snapshot.Encode(); !bytes.Equal(got, want) {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	})
}

func TestDecodeRefusesWhatItDoesNotKnow(t *testing.T) {
	_, command := catalog.Decode[catalog.Batch]([]byte(`{"node":1,"commands":[{"from_the_future":{}}]}`))
	_, field := catalog.Decode[catalog.Snapshot]([]byte(`{"queues":[{"id":1,"from_the_future":true}]}`))
	for _, err := range []error{command, field} {
		if err == nil || !strings.Contains(err.Error(), "from_the_future") || !strings.Contains(err.Error(), "run a newer Warren") {
			t.Errorf("got %v, want the field and the remedy", err)
		}
	}
}
