package catalog_test

import (
	"fmt"
	"math"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/field"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// table takes keys and values in turn.
func table(fields ...any) (t field.Table) {
	for i := 0; i < len(fields); i += 2 {
		switch key := fields[i].(string); value := fields[i+1].(type) {
		case int:
			t = t.With(key, field.Int(int64(value)))
		case string:
			t = t.With(key, field.String(value))
		case field.Value:
			t = t.With(key, value)
		}
	}
	return t
}

func putPolicy(name, expression string, fields ...any) catalog.Command {
	return catalog.Command{PutPolicy: &catalog.Policy{
		PolicyName: catalog.PolicyName{Vhost: vhost, Name: name}, Pattern: compile(expression), ApplyTo: catalog.ToAll, Definition: table(fields...),
	}}
}

func deletePolicy(name string) catalog.Command {
	return catalog.Command{DeletePolicy: &catalog.PolicyName{Vhost: vhost, Name: name}}
}

func drawPolicy(t *rapid.T) catalog.Command {
	name := catalog.PolicyName{Vhost: vhost, Name: oneOf(t, "policy", "p", "q", "r"), Operator: oneOf(t, "operator", false, false, true)}
	if oneOf(t, "delete", false, false, true) {
		return catalog.Command{DeletePolicy: &name}
	}
	return catalog.Command{PutPolicy: &catalog.Policy{
		PolicyName: name, Pattern: drawPattern(t), Priority: rapid.IntRange(-1, 1).Draw(t, "priority"),
		ApplyTo:    oneOf(t, "target", catalog.ToAll, catalog.ToAll, catalog.ToQueues, catalog.ToClassicQueues, catalog.ToQuorumQueues, catalog.ToStreams, catalog.ToExchanges),
		Definition: table(oneOf(t, "key", "replication-factor", "min-copies", "max-length"), rapid.IntRange(1, 3).Draw(t, "value")),
	}}
}

// policies are a plain model, which looks at all of them every time.
type policies map[catalog.PolicyName]*catalog.Policy

func (all policies) winner(operator bool, name string, kind catalog.Target) (best catalog.Policy) {
	for _, p := range all {
		applies := p.ApplyTo == kind || p.ApplyTo == catalog.ToQueues && kind != catalog.ToExchanges ||
			p.ApplyTo == catalog.ToAll && (!operator || kind != catalog.ToExchanges)
		better := best.Name == "" || p.Priority > best.Priority || p.Priority == best.Priority && p.Name < best.Name
		if p.Operator == operator && applies && p.Pattern.Match(name) && better {
			best = *p
		}
	}
	return best
}

func (all policies) check(t *rapid.T, name string, kind catalog.Target, applied *catalog.Applied) {
	policy, operator := all.winner(false, name, kind), all.winner(true, name, kind)
	want := map[string]int64{}
	for _, definition := range []field.Table{policy.Definition, operator.Definition} {
		for key, value := range definition.All() {
			number, _ := value.Int()
			if earlier, set := want[string(key)]; set && string(key) == "max-length" {
				number = min(number, earlier)
			}
			want[string(key)] = number
		}
	}
	if applied == nil {
		applied = &catalog.Applied{}
	}
	if applied.Policy != policy.Name || applied.Operator != operator.Name || fmt.Sprint(applied.Definition.Map()) != fmt.Sprint(want) {
		t.Fatalf("%s has %q and %q with %v, want %q and %q with %v", name, applied.Policy, applied.Operator, applied.Definition.Map(), policy.Name, operator.Name, want)
	}
}

func TestPoliciesApplyAlikeToOldAndNewQueuesAndExchanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, model := newCluster(t), policies{}
		t.Repeat(map[string]func(*rapid.T){
			"policy": func(t *rapid.T) {
				command := drawPolicy(t)
				if c.TakeChanges(); command.PutPolicy != nil {
					model[command.PutPolicy.PolicyName] = command.PutPolicy
				} else {
					delete(model, *command.DeletePolicy)
				}
				c.expect(catalog.Done, command)
				// A new version interrupts a queue's repairs.
				for _, change := range c.TakeChanges().Queues {
					if reflect.DeepEqual(change.Old.Applied, change.New.Applied) {
						t.Fatalf("%s has a new version for nothing", change.New.Name)
					}
				}
			},
			"declare": func(t *rapid.T) {
				name := oneOf(t, "name", "a", "ab", "b", "d")
				c.apply(catalog.Batch{Node: 1, Commands: []catalog.Command{oneOf(t, "what", []catalog.Command{
					{DeclareQueue: &catalog.DeclareQueue{Definition: catalog.Definition{Vhost: vhost, Name: name}}},
					{DeclareQueue: &catalog.DeclareQueue{Definition: catalog.Definition{Vhost: vhost, Name: name, Factor: 2, Arguments: table(catalog.ArgumentType, "quorum")}}},
					{DeclareExchange: &catalog.Exchange{Vhost: vhost, Name: name, Type: catalog.Direct}},
					{DeclareExchange: &catalog.Exchange{Vhost: vhost, Name: name, Type: catalog.Delayed, Arguments: table(catalog.DelayedType, "fanout")}},
				}...)}})
			},
			"restore": func(*rapid.T) { c.restore(c.Snapshot().Encode()) },
			"": func(t *rapid.T) {
				for _, exchange := range c.Vhost(vhost).Exchanges() {
					model.check(t, exchange.Name, catalog.ToExchanges, exchange.Applied)
				}
				for _, queue := range c.Queues() {
					switch {
					case queue.Delays != "":
						model.check(t, queue.Delays, catalog.ToExchanges, queue.Applied)
					case queue.Type() == catalog.Quorum:
						model.check(t, queue.Name, catalog.ToQuorumQueues, queue.Applied)
					default:
						model.check(t, queue.Name, catalog.ToClassicQueues, queue.Applied)
					}
				}
			},
		})
	})
}

func TestPolicySetsTheCopiesUntilItIsDeleted(t *testing.T) {
	quorum := catalog.Definition{Durable: true, Factor: 3, Arguments: table(catalog.ArgumentType, "quorum")}
	strict := catalog.Definition{Durable: true, Factor: 3, MinCopies: 3}
	for _, test := range []struct {
		name            string
		declared        catalog.Definition
		policy          []any
		factor, minimum int
	}{
		{"up", durable(0), []any{"replication-factor", 3}, 3, 0},
		{"down to one", strict, []any{"replication-factor", 1}, 0, 0},
		{"the minimum follows down", strict, []any{"replication-factor", 2}, 2, 2},
		{"the minimum alone", strict, []any{"min-copies", 1}, 3, 1},
		{"a minimum on one copy", durable(0), []any{"min-copies", 2}, 0, 0},
		{"a huge factor", durable(0), []any{"replication-factor", field.Int(math.MaxInt64)}, math.MaxInt32, 0},
		{"all", durable(0), []any{"ha-mode", "all"}, math.MaxInt32, 0},
		{"exactly", durable(3), []any{"ha-mode", "exactly", "ha-params", 2}, 2, 0},
		{"exactly one", durable(3), []any{"ha-mode", "exactly", "ha-params", 1}, 0, 0},
		{"nodes", durable(0), []any{"ha-mode", "nodes", "ha-params", field.Array(field.String("a"), field.String("b"))}, 2, 0},
		{"the factor beats mirroring", durable(0), []any{"ha-mode", "all", "replication-factor", 2}, 2, 0},
		{"mirroring does not thin a quorum queue", quorum, []any{"ha-mode", "exactly", "ha-params", 1}, 3, 0},
		{"the factor does", quorum, []any{"replication-factor", 2}, 2, 0},
		{"a group size", quorum, []any{"target-group-size", 4}, 4, 0},
		{"a group size for a classic queue", durable(0), []any{"target-group-size", 4}, 0, 0},
		{"exclusive", catalog.Definition{Exclusive: catalog.Connection{Boot: 1, Number: 1}}, []any{"ha-mode", "all"}, 0, 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newReplicaSet(t, test.declared)
			expect := func(factor, minimum int) {
				t.Helper()
				for _, queue := range r.Queues() {
					if queue.Factor != factor || queue.MinCopies != minimum {
						t.Fatalf("%s has factor %d and minimum %d, want %d and %d", queue.Name, queue.Factor, queue.MinCopies, factor, minimum)
					}
				}
			}
			r.done(putPolicy("copies", "", test.policy...))
			r.declare("later", test.declared)
			expect(test.factor, test.minimum)
			if later := r.Queue(2); len(later.InSync) != r.WantedCopies(later) || later.Persisted != (test.factor > 1) {
				t.Fatalf("a new queue begins as %+v", later)
			}
			r.done(deletePolicy("copies"))
			expect(test.declared.Factor, test.declared.MinCopies)
		})
	}
}

func TestSettingsMergeArgumentsAndBothPolicies(t *testing.T) {
	r := newReplicaSet(t, catalog.Definition{Arguments: table(
		"x-max-length", 5, "x-message-ttl", 900, "x-expires", 900, "x-dead-letter-exchange", "own", "x-delivery-limit", -1)})
	declared := r.record().Settings()
	r.done(putPolicy("user", "", "max-length", 7, "message-ttl", 0, "expires", 800, "max-length-bytes", 10, "delivery-limit", 4,
		"dead-letter-exchange", "other", "dead-letter-routing-key", "key", "overflow", "reject-publish", "max-priority", 3))
	operator := putPolicy("operator", "", "expires", 700, "max-length-bytes", 20, "delivery-limit", -1)
	operator.PutPolicy.Operator = true
	r.done(operator)

	want := declared
	want.MessageTTL, want.Expires, want.MaxBytes, want.DeliveryLimit, want.Overflow = 0, 700, 10, 4, catalog.RejectPublish
	want.SetsAside = true // the queue is a classic one, and its limit is a policy's
	want.DeadLetters = &catalog.DeadLetters{Exchange: "own", Key: []byte("key")}
	if got := r.record().Settings(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	r.done(deletePolicy("user"))
	r.done(catalog.Command{DeletePolicy: &operator.PutPolicy.PolicyName})
	if got := r.record().Settings(); !reflect.DeepEqual(got, declared) || r.record().Applied != nil {
		t.Errorf("got %+v, want %+v", got, declared)
	}
}

func TestAnExchangesOwnAlternateBeatsThePolicys(t *testing.T) {
	c := newCluster(t)
	c.expect(catalog.Done, catalog.Command{DeclareExchange: &catalog.Exchange{Vhost: vhost, Name: "own", Type: catalog.Direct, Arguments: table(catalog.AlternateExchange, "mine")}})
	c.expect(catalog.Done, putPolicy("fallback", "own|topic", catalog.AlternateExchange, "theirs"))
	for exchange, want := range map[string]string{"own": "mine", "amq.topic": "theirs", "amq.direct": ""} {
		if got, set := c.Vhost(vhost).Exchange(exchange).Alternate(); string(got) != want || set != (want != "") {
			t.Errorf("%s has the alternate %q, want %q", exchange, got, want)
		}
	}
}

func TestOnlyAPersistedQueueGetsCopiesOrKeepsItsTimeline(t *testing.T) {
	r := newReplicaSet(t, durable(0))
	r.done(putPolicy("copies", "", "replication-factor", 2))
	r.refuse(catalog.Outdated, catalog.Command{Assign: r.change(1, 2)})
	r.register(1)
	r.expectRecord("owner 1, epoch 2, in sync [1] of [1], timeline 2")

	// Between the two policies the owner may have left entries out of its journal.
	late := catalog.Command{Persist: r.change(1)}
	r.done(deletePolicy("copies"))
	r.done(putPolicy("copies", "", "replication-factor", 2))
	r.refuse(catalog.Outdated, late)
	r.done(catalog.Command{Persist: r.change(1)})
	r.register(1)
	r.done(catalog.Command{Assign: r.change(1, 2)})
	r.expectRecord("owner 1, epoch 3, in sync [1] of [1 2], timeline 2")

	r.done(deletePolicy("copies"))
	r.done(catalog.Command{Assign: r.change(1)})
	r.done(catalog.Command{Relax: r.change(1)})
	r.register(1)
	r.expectRecord("owner 1, epoch 4, in sync [1] of [1], timeline 4")
	if left := r.ReplicatedQueues(); len(left) > 0 {
		t.Errorf("%+v still counts as replicated", left[0])
	}
}

func TestDefaultMinimumRisesOnlyOnceItIsMet(t *testing.T) {
	r := newReplicaSet(t, durable(0))
	expect := func(want int, command catalog.Command) {
		t.Helper()
		if r.done(command); r.MinCopies(r.record()) != want {
			t.Fatalf("the minimum of %+v is %d, want %d", r.record(), r.MinCopies(r.record()), want)
		}
	}
	expect(1, putPolicy("copies", "", "replication-factor", 3))
	expect(1, putPolicy("copies", "", "replication-factor", 4))
	expect(2, putPolicy("copies", "", "replication-factor", 4, "min-copies", 2))
	expect(1, putPolicy("copies", "", "replication-factor", 4))
	expect(1, catalog.Command{Persist: r.change(1)})
	expect(1, catalog.Command{Assign: r.change(1, 2, 3, 4)})
	expect(2, catalog.Command{SetInSync: r.change(1, 2)})
	expect(2, catalog.Command{SetInSync: r.change(1)})
}

func TestPolicysLocatorBeatsTheDeclares(t *testing.T) {
	for _, key := range []string{"queue-leader-locator", "queue-master-locator"} {
		r := newReplicaSet(t, durable(2))
		pinned := r.record().Pinned
		r.done(putPolicy("spread", "", key, "min-masters"))
		if r.declare("later", durable(0)); !pinned || r.record().Pinned || r.Queue(2).Owner == 1 {
			t.Errorf("under %s the queues are %+v and %+v", key, r.record(), r.Queue(2))
		}
	}
}
