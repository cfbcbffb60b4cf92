//go:build mutations

package simulation_test

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

type change struct{ file, right, wrong string }

// TestMutations shows that the simulation can fail: it breaks one rule at a
// time, and logs the first seed that notices.
func TestMutations(t *testing.T) {
	for _, m := range []struct {
		rule    string
		changes []change
	}{
		{"1 the confirm comes before a copy's sync", []change{
			{"queue/host/follower.go", "min(f.matched, f.host.Store.Copy(f.queue).Synced())", "f.matched"},
		}},
		{"1 the confirm comes before the owner's sync", []change{
			{"queue/host/owner.go", "Index: o.copy.Synced()}", "Index: o.copy.Last().Index}"},
		}},
		{"a stream with one copy is read before its sync", []change{
			{"queue/host/owner.go", "return record.Replicated() || record.IsStream()", "return record.Replicated()"},
		}},
		{"a stream forgets its producers' ids at a failover", []change{
			{"queue/intake.go", "stream: annotations.Stream, ", ""},
		}},
		{"a stream takes back what its producer has sent again", []change{
			{"queue/host/duplicates.go", "	return found\n", "	return found && false\n"},
		}},
		{"2 a copy is dropped before the catalog agrees", []change{
			{"queue/replica/owner.go", "	return o.proposed, true", "	o.inSync = slices.DeleteFunc(slices.Clone(o.inSync), failed)\n	return o.proposed, true"},
		}},
		{"3 a copy is added without being waited for", []change{
			{"queue/replica/owner.go", "		everywhere = min(everywhere, p.synced)", "		if slices.Contains(o.inSync, p.node) {\n everywhere = min(everywhere, p.synced)\n}"},
		}},
		{"3 a copy is added before it holds what is committed", []change{
			{"queue/replica/owner.go", "p.joining && p.synced >= max(o.commit, o.marker) &&", "p.joining &&"},
		}},
		{"4 a copy that is not in sync is made owner", []change{
			{"cluster/catalog/copies.go", "node != queue.Owner && slices.Contains(queue.InSync, node)", "node != queue.Owner && slices.Contains(queue.Copies, node)"},
			{"cluster/catalog/copies.go", "	q.Successor, q.Pinned, q.Offers = 0, false, nil", "	q.Successor, q.InSync = 0, append(without(q.InSync, node), node)"},
		}},
		{"5 a new boot leads the epoch of the last", []change{
			{"cluster/catalog/copies.go", "c.changeQueue(queue, func(q *Queue) { c.grant(q, owner.ID) })", "c.changeQueue(queue, func(q *Queue) { q.Boot = owner.Boot })"},
			{"queue/replica/owner.go", " || grant.Epoch <= last.Epoch", ""},
		}},
		{"6 a copy follows an owner that its catalog does not name", []change{
			{"queue/host/follower.go", "record == nil || record.Owner != f.owner || record.Epoch != f.epoch ||", "record == nil ||"},
			{"storage/queuelog/log.go", " || epoch < l.Last.Epoch", ""},
		}},
		{"6 a copy acknowledges entries that it has not matched", []change{
			{"queue/host/follower.go", "min(f.matched, f.host.Store.Copy(f.queue).Synced())", "f.host.Store.Copy(f.queue).Synced()"},
		}},
		{"7 a copy keeps entries whose epoch differs", []change{
			{"storage/queuelog/log.go", "case l.Holds(entry):", "case entry.Index <= l.Last.Index:"},
		}},
		{"7 a copy cuts its log where the epochs agree", []change{
			{"storage/queuelog/log.go", "case l.Holds(entry):", "case entry == previous || entry.Index <= l.Applied:"},
		}},
		{"8 confirms ignore the minimum of copies", []change{
			{"queue/host/owner.go", "a.stored != 0 && o.replication.enoughCopies()", "a.stored != 0"},
		}},
		{"9 damaged messages do not wait for an absent copy", []change{
			{"queue/host/mend.go", "Health == catalog.Removed", "Health != catalog.Running"},
		}},
		{"10 an owner goes on without a gap", []change{
			{"queue/host/survey.go", "len(uncompared) > 0 &&", "false &&"},
		}},
		{"10 an awaited copy is deleted", []change{
			{"queue/host/shard.go", "record == nil || !record.Awaits(h.Node)", "true"},
		}},
		{"10 a promoted copy does not ask the others", []change{
			{"cluster/catalog/gaps.go", "offer.Messages > 0", "false"},
		}},
		{"a shard takes another batch's sync for its own", []change{
			{"storage/store/shard.go", " && h.waiters[told].ticket <= synced", " && synced > 0"},
		}},
		{"a node says that it has made its claims before its other shards have", []change{
			{"broker/courier/courier.go", "return l.token == 0 }", "return l.token == 0 && s == c.shards[0] }"},
		}},
		{"the main loop does not wake a shard that it has left work", []change{
			{"base/loop/loop.go", "			l.Post(member, Nothing)\n", ""},
		}},
		{"a resend is stored again", []change{
			{"queue/host/attachment.go", "	case request.Number <= origin.Number:\n", ""},
		}},
		{"deliveries pass the mark", []change{
			{"queue/host/mark.go", "return id < m.committed", "return true"},
		}},
		{"a letter leaves its queue before its target has it", []change{
			{"broker/outbox/outbox.go", "{&t.owed, &t.flying}", "{&t.owed}"},
		}},
		{"a resend forgets what was rejected", []change{
			{"queue/host/attachment.go", "request.Number <= origin.Rejected:", "false:"},
		}},
		{"a new owner forgets the keys", []change{
			{"queue/intake.go", "keys: annotations.Keys, ", ""},
		}},
		{"a new owner forgets the stamps", []change{
			{"queue/intake.go", "producers: annotations.Producers, ", ""},
		}},
		{"a held batch is stored though its attempt was", []change{
			{"queue/stamped.go", "stamp.Attempt.Number != 0", "false"},
		}},
		{"publishes overtake the held ones", []change{
			{"broker/holding/shard.go", "len(s.spools) == 0 || s.spools[target] == nil", "true"},
		}},
		{"a held publish is confirmed before its other disks have it", []change{
			{"broker/holding/spool.go", "w.synced && disks >= w.Copies", "w.synced && disks >= 1"},
		}},
		{"a held publish is confirmed before its sync", []change{
			{"broker/holding/spool.go", "w.synced && disks >= w.Copies", "disks >= w.Copies"},
		}},
		{"a commit's messages join their queue as they come", []change{
			{"broker/commit.go", "number: c.shard.Courier.NewTransaction(), ", ""},
		}},
		{"a commit's acks are not logged with its messages", []change{
			{"queue/transaction.go", "acks, &entry.Subjects)", "acks, &message.Set{})"},
		}},
		{"parts: a new part delivers at once", []change{
			{"cluster/catalog/parts.go", "Cleared: wanted, Waits: inUse}", "Cleared: wanted}"},
		}},
		{"parts: an old part is fenced before every node has switched", []change{
			{"cluster/catalog/raise.go", "m.Health.Alive() && !slices.Contains(first.Part.Switched, m.ID)", "false"},
		}},
		{"parts: an old part is cleared before its messages are settled", []change{
			{"queue/host/part.go", " && !slices.ContainsFunc(c.earlier.Ranges(), p.keeps)", " && slices.Contains([]int{0}, 0)"},
		}},
		{"parts: a part changes hands before its holder has settled", []change{
			{"queue/part.go", " && q.Unacknowledged() == 0", ""},
		}},
		{"parts: a key moves between two old parts", []change{
			{"broker/route/parts.go", "return int(part)", "return int(part+uint64(parts)/2) % parts"},
		}},
		{"a delay ends with its first stage", []change{
			{"queue/delay.go", "envelope.Due.After(envelope.Deadline)", "envelope.Dead"},
		}},
		{"a queue is persisted before its messages are synced", []change{
			{"queue/host/persist.go", "	case !p.written:\n", ""},
		}},
		{"the store calls a copy persist before the sync", []change{
			{"storage/store/checkpoint.go", "s.own.afterSync(request.done)", "request.done()"},
		}},
		{"a write counts though entries have gone unjournaled since", []change{
			{"queue/host/persist.go", "p.written || p.attempt == attempt", "p.attempt >= attempt"},
		}},
		{"persisting does not raise the marks", []change{
			{"queue/host/persist.go", "		o.marks.raise()\n", ""},
		}},
		{"a boot ends without raising the marks", []change{
			{"queue/host/shard.go", "!o.record.Persisted && o.queue != nil", "false"},
		}},
		{"copies are assigned before the queue is persisted", []change{
			{"cluster/catalog/copies.go", " || !queue.Persisted || ", " || "},
			{"cluster/controller/copies.go", "if !queue.Persisted {", "if false {"},
			{"cluster/controller/copies.go", "queue.Persisted && len(queue.Copies)", "len(queue.Copies)"},
		}},
		{"a queue relaxes while it has other copies", []change{
			{"cluster/catalog/copies.go", "q.Factor > 1 || len(q.Copies) > 1", "q.Factor > 1"},
		}},
		{"a move hands over before its destination has caught up", []change{
			{"cluster/catalog/moves.go", "c.canSucceed(q, m.To)", "slices.Contains(q.Copies, m.To)"},
		}},
		{"a move hands over with the mark ahead of the deliveries", []change{
			{"queue/host/handover.go", "		o.marks.lower()\n", ""},
		}},
		{"answers do not wait for the lease holders", []change{
			{"cluster/consensus/leases.go", "h.expiry.After(now) {", "false {"},
		}},
	} {
		broken := overlay(t, m.changes) // also for a rule that -run leaves out, so that none falls behind the code
		t.Run(m.rule, func(t *testing.T) {
			output, _ := exec.Command("go", "test", "-overlay", broken, "-vet=off", "-run", suiteFor(m.rule), ".", "-seeds", "1000").CombinedOutput()
			caught := regexp.MustCompile(`seed \d+: .*`).Find(output)
			if caught == nil {
				t.Fatalf("no seed noticed:\n%s", output)
			}
			t.Logf("%s", caught)
		})
	}
}

// overlay has the compiler see some files changed.
func overlay(t *testing.T, changes []change) string {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	replacements := map[string]string{}
	for _, c := range changes {
		path, err := filepath.Abs(filepath.Join("..", "..", "internal", c.file))
		check(err)
		source, err := os.ReadFile(cmp.Or(replacements[path], path))
		check(err)
		if count := strings.Count(string(source), c.right); count != 1 {
			t.Fatalf("%s has %q %d times", c.file, c.right, count)
		}
		replacements[path] = filepath.Join(t.TempDir(), "changed.go")
		check(os.WriteFile(replacements[path], []byte(strings.Replace(string(source), c.right, c.wrong, 1)), 0o600))
	}
	encoded, err := json.Marshal(map[string]map[string]string{"Replace": replacements})
	check(err)
	index := filepath.Join(t.TempDir(), "overlay.json")
	check(os.WriteFile(index, encoded, 0o600))
	return index
}

// suiteFor names the test whose faults a rule is there for.
func suiteFor(rule string) string {
	if strings.HasPrefix(rule, "9 ") || strings.HasPrefix(rule, "10 ") {
		return "TestDiskSeeds"
	}
	return "TestSeeds"
}
