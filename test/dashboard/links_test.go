package dashboard_test

import (
	"net/url"
	"testing"

	amqp10 "github.com/Azure/go-amqp"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestAConnectionOfAMQP10ShowsItsLinks(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	session := client.Begin(t, node.URL())
	session.Sender("/queue/orders", &amqp10.SenderOptions{Name: "<shop>"}).StoreBodies("a")
	session.Receiver("/queues/orders", &amqp10.ReceiverOptions{Name: "billing", Credit: 8}).Expect("a")

	name := harness.Get[[]schema.Connection](node, "/api/connections")[0].Name
	page := logIn(t, node, "guest", "guest").get("/connection?name=" + url.QueryEscape(name))
	for _, part := range []string{"AMQP 1-0", "<bdi><shop></bdi>", "<bdi>/queue/orders</bdi>", "<bdi>billing</bdi>", `<td>unsettled</td><td class="n">7</td><td class="n">1</td>`} {
		page.expect(t, 200, part)
	}
}
