package catalog_test

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

func TestSharesNeverAddUpToMoreThanTheLimit(t *testing.T) {
	quota := catalog.Quota{User: "guest", Limit: catalog.MaxChannels}
	rapid.Check(t, func(t *rapid.T) {
		c, limit := newCluster(t), rapid.IntRange(0, 40).Draw(t, "limit")
		c.expect(catalog.Done, catalog.Command{SetLimit: &catalog.SetLimit{User: quota.User, Limit: quota.Limit, Value: &limit}})
		places := func() (each [3]int, unknown bool) {
			shares, allotted := c.Shares(quota)
			for _, share := range shares {
				each[share.Node], unknown = share.Places, unknown || share.Unknown
			}
			return each, unknown || !allotted
		}
		for range 20 {
			node := ident.Node(rapid.IntRange(1, 2).Draw(t, "node"))
			if rapid.IntRange(0, 9).Draw(t, "restart") == 0 {
				c.register(node)
			}
			before, unknown := places()
			r := catalog.Reserve{Quota: quota, Used: rapid.IntRange(0, before[node]).Draw(t, "used"), Wanted: rapid.IntRange(0, 20).Draw(t, "wanted"), Last: rapid.Bool().Draw(t, "last")}
			c.expectFrom(node, catalog.Done, r.Command())
			if after, _ := places(); after[1]+after[2] > limit || !unknown && after[node] < min(r.Used+r.Wanted, limit-before[3-node]) {
				t.Fatalf("%+v turned %v into %v, under a limit of %d", r, before, after, limit)
			}
		}

		encoded, restored := c.Snapshot().Encode(), catalog.New()
		snapshot, err := catalog.Decode[catalog.Snapshot](encoded)
		if err != nil {
			t.Fatal(err)
		}
		if restored.Restore(snapshot); !bytes.Equal(restored.Snapshot().Encode(), encoded) || len(restored.TakeChanges().Quotas) != 1 {
			t.Fatalf("restored %s from %s", restored.Snapshot().Encode(), encoded)
		}
		if c.expect(catalog.Done, catalog.Command{DeleteUser: quota.User}); len(c.Allotments()) > 0 {
			t.Fatal("an allotment outlives its user")
		}
	})
}
