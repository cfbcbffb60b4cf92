package catalog_test

import (
	"strconv"
	"testing"

	"github.com/warrenmq/warren/internal/cluster/catalog"
)

func TestPoliciesOverManyQueuesGoOneAtATime(t *testing.T) {
	c := newCluster(t)
	fitting := func(command catalog.Command) (count int) {
		for load := (catalog.Load{}); count < 200 && load.Add(c.Catalog, &command); {
			count++
		}
		return count
	}
	if got := fitting(putPolicy("p", "^x")); got != 200 {
		t.Errorf("%d policies fit in an empty vhost, want all", got)
	}
	for i := range 5000 {
		c.expect(catalog.Done, declareQueue(strconv.Itoa(i), catalog.Connection{}))
	}
	if got := fitting(putPolicy("p", "^x")); got != 1 {
		t.Errorf("%d policies fit, want one", got)
	}
	var load catalog.Load
	if policy, verdict := deletePolicy("p"), c.verdict(2, catalog.Lost); !load.Add(c.Catalog, &policy) || !load.Add(c.Catalog, &verdict) {
		t.Error("a verdict waits for a policy")
	}
}
