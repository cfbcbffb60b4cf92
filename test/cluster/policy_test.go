package cluster_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

func TestAPolicyHasReachedEveryQueueOnEveryNodeWhenItIsAnswered(t *testing.T) {
	t.Parallel()
	cluster, queues := harness.StartCluster(t, 2), make([]map[string]any, 5000)
	for i := range queues {
		queues[i] = map[string]any{"vhost": "/", "name": fmt.Sprint("q", i), "durable": true}
	}
	file, err := json.Marshal(map[string]any{"queues": queues})
	harness.Check(t, err)
	harness.Check(t, cluster.Nodes[0].TryRequest(t.Context(), http.MethodPost, "/api/definitions", string(file), nil))
	for _, step := range []struct{ method, policy string }{{http.MethodPut, "all"}, {http.MethodDelete, ""}} {
		harness.Check(t, cluster.Nodes[0].TryRequest(t.Context(), step.method, "/api/policies/%2F/all", `{"pattern":"^q","definition":{"max-length":1}}`, nil))
		for _, name := range []string{"q0", "q2500", "q4999"} {
			queue := harness.Get[struct{ Policy string }](cluster.Nodes[1], harness.QueuePath(name))
			harness.Equal(t, "the policy of "+name, queue.Policy, step.policy)
		}
	}
}
