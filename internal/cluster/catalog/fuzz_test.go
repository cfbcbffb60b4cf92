package catalog_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/base/pattern"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// population gives three running nodes one of everything.
func population() []catalog.Command {
	queue := func(name string, factor int, exclusive catalog.Connection) catalog.Command {
		command := declareQueue(name, exclusive)
		command.DeclareQueue.Factor = factor
		return command
	}
	access := catalog.Access{User: "guest", Vhost: vhost}
	return []catalog.Command{
		{PutVhost: &catalog.VhostRecord{Name: "b"}},
		queue("a", 0, catalog.Connection{}), queue("b", 2, catalog.Connection{}), queue("c", 3, catalog.Connection{}), queue("d", 0, catalog.Connection{Boot: 1, Number: 1}),
		{DeclareExchange: &catalog.Exchange{Vhost: vhost, Name: "a", Type: catalog.Topic, AutoDelete: true}},
		{DeclareExchange: &catalog.Exchange{Vhost: vhost, Name: "b", Type: catalog.Delayed, Arguments: fuzzTables[1]}},
		{Bind: &catalog.Binding{Vhost: vhost, Source: "a", Queue: 1}}, {Bind: &catalog.Binding{Vhost: vhost, Source: "a", Exchange: "b"}},
		{Permit: &catalog.Permission{Access: access}}, {PermitTopic: &catalog.TopicPermission{Access: access, Exchange: "a"}},
		{PutPolicy: &catalog.Policy{PolicyName: catalog.PolicyName{Vhost: vhost, Name: "a"}, ApplyTo: catalog.ToExchanges, Definition: fuzzTables[2]}},
		{SetParameter: catalog.TextParameter("a", "b")},
		{SetMoves: &catalog.SetMoves{Queue: 1, Moves: []catalog.Move{{From: 1, To: 3, Started: true}}}},
	}
}

func populated(f *testing.F) []byte {
	c := newCluster(f)
	c.expect(catalog.Done, join(3, "n3"))
	c.register(3)
	for _, command := range population() {
		c.expect(catalog.Done, command)
	}
	return c.Snapshot().Encode()
}

func restored(t *testing.T, encoded []byte) *catalog.Catalog {
	snapshot, err := catalog.Decode[catalog.Snapshot](encoded)
	if err != nil {
		t.Fatalf("%v: %s", err, encoded)
	}
	c := catalog.New()
	c.Restore(snapshot)
	return c
}

// checkBatches applies batches to a catalog that keeps running, and to one that comes from its own snapshot halfway.
func checkBatches(t *testing.T, state []byte, batches ...[]byte) {
	running, restarted := restored(t, state), restored(t, state)
	var outcomes [2][]result
	for step, encoded := range batches {
		if t.Logf("%s", encoded); step > 0 && step == len(batches)/2 {
			restarted = restored(t, restarted.Snapshot().Encode())
		}
		for i, c := range []*catalog.Catalog{running, restarted} {
			batch, err := catalog.Decode[catalog.Batch](encoded)
			if err != nil {
				t.Fatal(err)
			}
			c.Apply(c.Index()+1, batch, func(number uint64, outcome catalog.Outcome) {
				outcomes[i] = append(outcomes[i], result{number, outcome})
			})
		}
	}
	deleted := map[ident.Queue]bool{}
	for _, change := range running.TakeChanges().Queues {
		id := cmp.Or(change.New, change.Old).ID
		if deleted[id] {
			t.Fatalf("queue %d changes after its deletion", id)
		}
		deleted[id] = change.New == nil
	}
	state = running.Snapshot().Encode()
	if other := restarted.Snapshot().Encode(); !slices.Equal(outcomes[0], outcomes[1]) || !bytes.Equal(state, other) {
		t.Fatalf("the catalogs differ:\n%v %s\n%v %s", outcomes[0], state, outcomes[1], other)
	}
	if again := restored(t, state).Snapshot().Encode(); !bytes.Equal(again, state) {
		t.Fatalf("%s\nbecame\n%s", state, again)
	}
	for _, queue := range running.Queues() {
		_, _, _ = queue.Settings(), running.Zones(queue.Copies), running.Zones(queue.InSync)
	}
	for _, b := range running.Snapshot().Bindings {
		if queue := running.Queue(b.Queue); len(batches) > 0 && (b.Queue != 0 && (queue == nil || queue.Vhost != b.Vhost) || b.Queue == 0 && running.Vhost(b.Vhost).Exchange(b.Exchange) == nil) {
			t.Fatalf("%+v leads nowhere", b)
		}
	}
}

// FuzzEncodings reads the JSON of a batch or of a snapshot.
func FuzzEncodings(f *testing.F) {
	state := populated(f)
	f.Add(state)
	for _, command := range population() {
		f.Add((&catalog.Batch{Node: 1, Boot: 1, First: 1, Commands: []catalog.Command{command}}).Encode())
	}
	for _, seed := range []string{
		// Nodes that are no members.
		`{"node":9,"commands":[{"leave":true}]}`,
		`{"commands":[{"set_in_sync":{"queue":2,"version":1,"nodes":[9]}}]}`,
		`{"commands":[{"assign":{"queue":2,"version":1,"nodes":[1,2,3,9]}}]}`,
		// A queue that goes with an exchange while its vhost or its connection is being cleared.
		`{"node":1,"commands":[{"declare_queue":{"vhost":"/","name":"e","exclusive":{"boot":1,"number":1}}},` +
			`{"declare_exchange":{"vhost":"/","name":"x","auto_delete":true,"queue":4}},{"bind":{"vhost":"/","source":"x","queue":6}},{"release":{"boot":1,"number":1}}]}`,
		// A restart ends an exclusive queue, and with that an auto-delete exchange and its queue, which is next to be reviewed.
		`{"node":1,"commands":[{"drain":{"node":2,"draining":true}},{"drain":{"node":3,"draining":true}},` +
			`{"declare_exchange":{"vhost":"/","name":"x","type":"x-delayed-message","auto_delete":true}},` +
			`{"bind":{"vhost":"/","source":"x","queue":4}},{"register":{"previous":1,"token":99}}]}`,
		// A binding to another vhost's queue, and one to both a queue and an exchange.
		`{"commands":[{"bind":{"vhost":"b","source":"amq.topic","queue":1}},{"delete_queue":{"queue":1}}]}`,
		`{"commands":[{"bind":{"vhost":"/","source":"amq.topic","queue":9,"exchange":"a"}}]}`,
		// Records that are missing, or refer to one that is.
		`{"members":[null]}`, `{"queues":[{"vhost":"gone"}]}`, `{"vhosts":[{"name":""}],"bindings":[{"source":"gone"}]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := catalog.Decode[catalog.Batch](data); err == nil {
			checkBatches(t, state, data)
		} else if _, err := catalog.Decode[catalog.Snapshot](data); err == nil {
			checkBatches(t, restored(t, data).Snapshot().Encode())
		}
	})
}

// FuzzCommands draws commands from few names and numbers, so that they meet each other, as changes to JSON seldom would.
func FuzzCommands(f *testing.F) {
	state, kinds := populated(f), reflect.TypeFor[catalog.Command]().NumField()
	for kind := range byte(kinds) {
		f.Add([]byte{1, kind, 2, 1, 2, 1, 2, 1, 2})
		f.Add([]byte{2, kind, 1, 2, 1, 3, 1, 1, 1})
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var batches [][]byte
		for d := (dice{data}); len(d.left) > 0 && len(batches) < 32; {
			batch := catalog.Batch{Node: ident.Node(d.roll(6)), Commands: make([]catalog.Command, 1)}
			d.fill(reflect.ValueOf(&batch.Commands[0]).Elem().Field(d.roll(kinds)))
			batches = append(batches, batch.Encode())
		}
		checkBatches(t, state, batches...)
	})
}

var (
	fuzzTexts = []string{
		"", vhost, "a", "b", "guest", "n2", "amq.delayed.b", "amq.topic", catalog.ReplyPrefix, string(catalog.Running), string(catalog.Suspect), string(catalog.Lost),
		string(catalog.Removed), string(catalog.Delayed), string(catalog.ToAll), string(catalog.MaxQueues), "client-local", "random",
	}
	fuzzTables = []field.Table{
		nil, field.Table(nil).With(catalog.DelayedType, field.String("direct")), field.Table(nil).With("max-length", field.Int(1)),
		field.Table(nil).With("ha-mode", field.String("all")), field.Table(nil).With("replication-factor", field.Int(2)).With("min-copies", field.Int(2)),
		field.Table(nil).With(catalog.ArgumentType, field.String("quorum")), field.Table("\x01kt"),
	}
)

// dice yields choices, and zeros once its bytes are used up.
type dice struct{ left []byte }

func (d *dice) roll(sides int) (n int) {
	if len(d.left) > 0 {
		n, d.left = int(d.left[0])%sides, d.left[1:]
	}
	return n
}

// fill goes by reflection, so that it draws new commands and fields too.
func (d *dice) fill(value reflect.Value) {
	switch target := value.Addr().Interface().(type) {
	case *field.Table:
		*target = fuzzTables[d.roll(len(fuzzTables))]
	case *pattern.Pattern:
		*target, _ = pattern.Compile([]string{"", "a", "^(?!a)"}[d.roll(3)])
	case *json.RawMessage:
		*target = []json.RawMessage{nil, []byte("null"), []byte(`"<a>"`)}[d.roll(3)]
	default:
		d.fillKind(value)
	}
}

func (d *dice) fillKind(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		d.fill(value.Elem())
	case reflect.Struct:
		for _, field := range value.Fields() {
			d.fill(field)
		}
	case reflect.Slice:
		for range d.roll(4) {
			value.Set(reflect.Append(value, reflect.Zero(value.Type().Elem())))
			d.fill(value.Index(value.Len() - 1))
		}
	case reflect.String:
		value.SetString(fuzzTexts[d.roll(len(fuzzTexts))])
	case reflect.Bool:
		value.SetBool(d.roll(2) == 1)
	case reflect.Int, reflect.Int64:
		value.SetInt(int64(d.roll(6) - 1))
	case reflect.Uint8, reflect.Uint64:
		value.SetUint(uint64(d.roll(8)))
	default:
	}
}
