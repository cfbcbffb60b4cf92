package catalog_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/auth"
	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/base/pattern"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

func compile(source string) pattern.Pattern {
	compiled, err := pattern.Compile(source)
	if err != nil {
		panic(err)
	}
	return compiled
}

func oneOf[T any](t *rapid.T, label string, among ...T) T {
	return rapid.SampledFrom(among).Draw(t, label)
}

func drawPattern(t *rapid.T) pattern.Pattern {
	return compile(oneOf(t, "pattern", "", ".*", "^a$", "[bc]", "^(?!a)"))
}

// drawAccess never deletes the default vhost.
func drawAccess(t *rapid.T) catalog.Command {
	access := catalog.Access{User: oneOf(t, "user", "guest", "ann"), Vhost: oneOf(t, "vhost", vhost, "shop")}
	exchange, limit := oneOf(t, "exchange", "", "amq.topic"), oneOf(t, "limit", catalog.MaxConnections, catalog.MaxQueues)
	value := oneOf(t, "value", nil, new(-1), new(0), new(3))
	return oneOf(t, "command", []catalog.Command{
		{PutUser: &catalog.User{
			Name: access.User, Password: auth.Password{Algorithm: auth.SHA256, Hash: []byte{0, 0xff}},
			Tags: oneOf(t, "tags", nil, []catalog.Tag{catalog.Monitoring, "custom"}),
		}},
		{DeleteUser: access.User},
		{PutVhost: &catalog.VhostRecord{Name: access.Vhost, Tags: []string{"live"}, DefaultQueueType: oneOf(t, "type", "", catalog.Quorum)}},
		{DeleteVhost: "shop"},
		{SetLimit: &catalog.SetLimit{User: access.User, Limit: limit, Value: value}},
		{SetLimit: &catalog.SetLimit{Vhost: access.Vhost, Limit: limit, Value: value}},
		{Permit: &catalog.Permission{Access: access, Configure: drawPattern(t), Write: drawPattern(t), Read: drawPattern(t)}},
		{Revoke: &access},
		{PermitTopic: &catalog.TopicPermission{Access: access, Exchange: exchange, Write: "^{username}", Read: drawPattern(t).String()}},
		{RevokeTopics: &catalog.RevokeTopics{Access: access, Exchange: oneOf(t, "which", nil, &exchange)}},
	}...)
}

// A fact is one thing that holds of a user, a vhost, or a user in a vhost.
type fact struct {
	catalog.Access
	kind, name string
}

type facts map[fact]string

func factsOf(c cluster) facts {
	f := facts{}
	describe := func(subject catalog.Access, value any, limits catalog.Limits) {
		f[fact{Access: subject}] = fmt.Sprint(value)
		for limit, bound := range limits {
			f[fact{subject, "limit", string(limit)}] = fmt.Sprint(bound)
		}
	}
	for _, user := range c.Users() {
		describe(catalog.Access{User: user.Name}, user.Tags, user.Limits)
	}
	for _, v := range c.Vhosts() {
		describe(catalog.Access{Vhost: v.Name}, v.DefaultQueueType, v.Limits)
		for _, p := range v.Permissions() {
			f[fact{p.Access, "permission", ""}] = fmt.Sprint(p.Configure, p.Write, p.Read)
		}
		for _, p := range v.TopicPermissions() {
			f[fact{p.Access, "topic", p.Exchange}] = p.Write + " " + p.Read
		}
	}
	return f
}

func (f facts) forget(which func(fact) bool) {
	maps.DeleteFunc(f, func(key fact, _ string) bool { return which(key) })
}

// change applies only if those whom it names exist.
func (f facts) change(access catalog.Access, apply func()) catalog.Outcome {
	_, user := f[fact{Access: catalog.Access{User: access.User}}]
	_, inVhost := f[fact{Access: catalog.Access{Vhost: access.Vhost}}]
	if !user && access.User != "" || !inVhost && access.Vhost != "" {
		return catalog.Outdated
	}
	apply()
	return catalog.Done
}

func (f facts) apply(c catalog.Command) catalog.Outcome {
	switch {
	case c.PutUser != nil:
		f[fact{Access: catalog.Access{User: c.PutUser.Name}}] = fmt.Sprint(c.PutUser.Tags)
	case c.PutVhost != nil:
		f[fact{Access: catalog.Access{Vhost: c.PutVhost.Name}}] = string(c.PutVhost.DefaultQueueType)
	case c.DeleteUser != "":
		f.forget(func(key fact) bool { return key.User == c.DeleteUser })
	case c.DeleteVhost != "":
		f.forget(func(key fact) bool { return key.Vhost == c.DeleteVhost })
	case c.SetLimit != nil:
		key := fact{catalog.Access{User: c.SetLimit.User, Vhost: c.SetLimit.Vhost}, "limit", string(c.SetLimit.Limit)}
		return f.change(key.Access, func() {
			if delete(f, key); c.SetLimit.Value != nil {
				f[key] = fmt.Sprint(*c.SetLimit.Value)
			}
		})
	case c.Permit != nil:
		p := c.Permit
		return f.change(p.Access, func() { f[fact{p.Access, "permission", ""}] = fmt.Sprint(p.Configure, p.Write, p.Read) })
	case c.Revoke != nil:
		return f.change(*c.Revoke, func() { delete(f, fact{*c.Revoke, "permission", ""}) })
	case c.PermitTopic != nil:
		p := c.PermitTopic
		return f.change(p.Access, func() { f[fact{p.Access, "topic", p.Exchange}] = p.Write + " " + p.Read })
	default:
		r := c.RevokeTopics
		return f.change(r.Access, func() {
			f.forget(func(key fact) bool {
				return key.Access == r.Access && key.kind == "topic" && (r.Exchange == nil || *r.Exchange == key.name)
			})
		})
	}
	return catalog.Done
}

func TestUsersPermissionsAndLimitsBehaveLikeAPlainMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newCluster(t)
		want := factsOf(c)
		for range 40 {
			command, before := drawAccess(t), maps.Clone(want)
			c.expect(want.apply(command), command)
			if got := factsOf(c); !maps.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
			// Connections look at their rights again only when told to.
			if told := c.TakeChanges().Access; !told && command.PutVhost == nil && !maps.Equal(before, want) {
				t.Fatalf("nobody is told that %v became %v", before, want)
			}
		}
	})
}

func TestAnUpdateKeepsTheIdentityThatADeleteEnds(t *testing.T) {
	c := newCluster(t)
	put := func() [2]catalog.Index {
		c.expect(catalog.Done, catalog.Command{PutUser: &catalog.User{Name: "ann"}})
		c.expect(catalog.Done, catalog.Command{PutVhost: &catalog.VhostRecord{Name: "shop"}})
		return [2]catalog.Index{c.User("ann").Created, c.Vhost("shop").Created}
	}
	first, updated := put(), put()
	c.expect(catalog.Done, catalog.Command{DeleteUser: "ann"})
	c.expect(catalog.Done, catalog.Command{DeleteVhost: "shop"})
	if again := put(); updated != first || again[0] == first[0] || again[1] == first[1] {
		t.Errorf("created at %v, after an update at %v, and anew at %v", first, updated, again)
	}
}

func TestDeletingAVhostTakesAllInItAndNothingElse(t *testing.T) {
	c := newCluster(t)
	connection := catalog.Connection{Boot: 1, Number: 1}
	fill := func(name string) {
		for _, definition := range []catalog.Definition{{Name: "replicated", Durable: true, Factor: 2}, {Name: "exclusive", Exclusive: connection}} {
			definition.Vhost = name
			c.expect(catalog.Done, catalog.Command{DeclareQueue: &catalog.DeclareQueue{Definition: definition}})
		}
		for _, command := range []catalog.Command{
			{DeclareExchange: &catalog.Exchange{Vhost: name, Name: "later", Type: catalog.Delayed, Arguments: field.Table{}.With(catalog.DelayedType, field.String("fanout"))}},
			{DeclareExchange: &catalog.Exchange{Vhost: name, Name: "short-lived", Type: catalog.Fanout, AutoDelete: true}},
			{Bind: &catalog.Binding{Vhost: name, Source: "short-lived", Exchange: "amq.fanout"}},
			{Bind: &catalog.Binding{Vhost: name, Source: "later", Queue: c.Vhost(name).Queue("replicated").ID}},
			{Permit: &catalog.Permission{Access: catalog.Access{User: "guest", Vhost: name}}},
			{PermitTopic: &catalog.TopicPermission{Access: catalog.Access{User: "guest", Vhost: name}}},
			{PutPolicy: &catalog.Policy{PolicyName: catalog.PolicyName{Vhost: name, Name: "all"}, ApplyTo: catalog.ToAll, Definition: table("max-length", 1)}},
		} {
			c.expect(catalog.Done, command)
		}
	}
	state := func() []any {
		s := c.Snapshot()
		s.Sort()
		s.Index, s.LastQueue = 0, 0
		return []any{string(s.Encode()), c.Candidates(), c.ReplicatedQueues(), slices.Clone(c.Exclusive(connection))}
	}
	fill(vhost)
	want := state()
	c.expect(catalog.Done, catalog.Command{PutVhost: &catalog.VhostRecord{Name: "shop", Protected: true}})
	fill("shop")
	c.expect(catalog.InUse, catalog.Command{DeleteVhost: "shop"})
	c.expect(catalog.Done, catalog.Command{PutVhost: &catalog.VhostRecord{Name: "shop"}})
	c.TakeChanges()

	c.expect(catalog.Done, catalog.Command{DeleteVhost: "shop"})
	if got := state(); !reflect.DeepEqual(got, want) {
		t.Errorf("\n got: %v\nwant: %v", got, want)
	}
	changes := c.TakeChanges()
	if kept := slices.ContainsFunc(changes.Queues, func(change catalog.QueueChange) bool { return !change.Discarded }); kept ||
		len(changes.Queues) != 3 || len(changes.Bindings) != 2 || !changes.Access {
		t.Errorf("the changes are %+v", changes)
	}
	c.expect(catalog.Done, catalog.Command{DeleteVhost: "shop"})
	for _, late := range []catalog.Command{
		{DeclareQueue: &catalog.DeclareQueue{Definition: catalog.Definition{Vhost: "shop", Name: "late"}}},
		{DeclareExchange: &catalog.Exchange{Vhost: "shop", Name: "late", Type: catalog.Direct}},
		{Bind: &catalog.Binding{Vhost: "shop", Source: "amq.direct", Exchange: "amq.fanout"}},
		{PutPolicy: &catalog.Policy{PolicyName: catalog.PolicyName{Vhost: "shop", Name: "late"}}},
	} {
		c.expect(catalog.Outdated, late)
	}
}

func TestQueueLimitCountsOnlyWhatClientsDeclared(t *testing.T) {
	c := newCluster(t)
	limit := func(value *int) {
		c.expect(catalog.Done, catalog.Command{SetLimit: &catalog.SetLimit{Vhost: vhost, Limit: catalog.MaxQueues, Value: value}})
	}
	declare := func(want catalog.Outcome, name string) {
		t.Helper()
		c.expect(want, declareQueue(name, catalog.Connection{}))
	}
	limit(new(0))
	declare(catalog.OverLimit, "a")
	c.expect(catalog.Done, declareQueue(catalog.ReplyPrefix+".1", catalog.Connection{Boot: 1, Number: 1}))
	limit(new(1))
	declare(catalog.Done, "a")
	declare(catalog.Outdated, "a") // a redeclare is for its proposer to compare, and no excess
	c.expect(catalog.Done, putPolicy("changes the record", "", "max-length", 1))
	c.restore(c.Snapshot().Encode())
	declare(catalog.OverLimit, "b")
	c.expect(catalog.Done, catalog.Command{DeleteQueue: &catalog.DeleteQueue{Queue: c.Vhost(vhost).Queue("a").ID}})
	declare(catalog.Done, "b")
	limit(new(-1))
	declare(catalog.Done, "c")
	limit(nil)
	declare(catalog.Done, "d")
}
