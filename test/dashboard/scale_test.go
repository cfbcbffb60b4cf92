package dashboard_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

func BenchmarkPagesWithAHundredThousandQueues(b *testing.B) {
	const queues, inOneFile = 100_000, 10_000
	node := harness.StartCluster(b, 3).Nodes[0]
	for first := 0; first < queues; first += inOneFile {
		definitions := make([]string, inOneFile)
		for i := range definitions {
			definitions[i] = fmt.Sprintf(`{"vhost":"/","name":"orders-%d","durable":true,"arguments":{"x-replication-factor":2}}`, first+i)
		}
		harness.Check(b, node.TryRequest(b.Context(), http.MethodPost, "/api/definitions", `{"queues":[`+strings.Join(definitions, ",")+`]}`, nil))
	}
	v := logIn(b, node, "guest", "guest")
	for _, page := range []struct{ name, address, shows string }{
		{"map", "/", "100,000 queues"},
		{"last page", "/queues?page=2000", "orders-99999"},
		{"search", "/queues?search=-4242", "orders-42429"},
		{"sorted by depth", "/queues?sort=ready", "100,000 queues"},
		{"one queue", "/queue?vhost=%2F&name=orders-7", "Purge"},
	} {
		b.Run(page.name, func(b *testing.B) {
			for b.Loop() {
				v.get(page.address).expect(b, 200, page.shows)
			}
		})
	}
}
