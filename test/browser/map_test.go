//go:build browser

package browser_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

// expectMarks waits for a row of the map to have these marks, in the order of their names.
func (b *tab) expectMarks(queue, want string) {
	b.t.Helper()
	harness.Eventually(b.t, func() error {
		got := evaluate[string](b, `const row = [...document.querySelectorAll("#map tbody tr")].find(row => row.cells[0].textContent === a);
			return [...row.querySelectorAll(".mark")].map(mark => mark.classList[1]).sort().join(" ")`, queue)
		if got != want {
			return fmt.Errorf("%s has the marks %q, want %q", queue, got, want)
		}
		return nil
	})
}

func TestMapShowsAFailoverAndItsRepairWhileItIsOpen(t *testing.T) {
	cluster := harness.StartCluster(t, 5)
	victim, via := cluster.Nodes[1], cluster.Nodes[0]
	local := client.Open(t, victim.URL())
	for name, factor := range map[string]int32{"avocado_receipts": 2, "thumbnails": 1} {
		local.Declare(client.Queue{Name: name, Durable: true, Arguments: amqp091.Table{"x-replication-factor": factor, "x-queue-leader-locator": "client-local"}})
	}
	local.Connection.Finish()
	channel := client.Open(t, via.URL())
	for i, name := range []string{"emails", "invoices", "orders", "payments", "search_index", "shipments"} {
		channel.Declare(client.Queue{Name: name, Durable: true, Arguments: amqp091.Table{"x-replication-factor": int32(2 + i%2)}})
	}
	b := logIn(t, via)
	for i, name := range []string{"avocado_receipts", "emails", "orders", "payments"} {
		channel.Send("", name, client.Numbers(0, 300*(i+1))...)
	}
	b.expect("#health", "All is well")
	b.expect("#risks", "1 queue would go down: thumbnails")
	b.expect("#depth", "3,000")
	b.expectMarks("avocado_receipts", "in-sync owner")
	b.do(script[chromedp.Void](`window.sameDocument = true; document.querySelector("#map tbody a").focus()`))

	victim.Kill()
	b.expect("#health", "1 of 5 nodes is not running; 1 of 8 queues is down")
	b.expectMarks("thumbnails", "down")
	b.expect("#events", "failed over from n2 to")
	b.expect("#events", "Cause: n2 is lost")
	b.photograph("failover")
	b.save("map", chromedp.ScreenshotScale(chromedp.CSS("#placement"), 1.5))
	b.expect("#events", "is in sync")
	b.expectMarks("avocado_receipts", "in-sync owner")

	victim.Start()
	b.expect("#health", "All is well")
	b.expectMarks("thumbnails", "owner")
	harness.Equal(t, "the page is the same", evaluate[bool](b, `return window.sameDocument === true`), true)
	harness.Equal(t, "focus", evaluate[string](b, `return document.activeElement.textContent`), "avocado_receipts")
	harness.Equal(t, "the chart has a line", evaluate[bool](b, `return document.querySelector(".chart polyline").points.length > 2`), true)

	channel.Connection.Finish()
	via.Kill()
	b.expect("#stale", "This node does not answer")
}

func TestNodesAreRebalancedDrainedAndResumed(t *testing.T) {
	cluster := harness.StartCluster(t, 1)
	n1 := cluster.Nodes[0]
	channel := client.Open(t, n1.URL())
	for _, name := range client.Numbers(0, 4) {
		channel.Send("", channel.Declare(client.Queue{Name: "orders-" + name, Durable: true}), "kept")
	}
	cluster.Add()
	b := logIn(t, n1)
	b.click("header", "Nodes")
	b.click("main", "Plan a rebalance")
	b.expect("#plan", "would make 2 moves")
	b.photograph("nodes")
	b.click("#plan", "Rebalance")
	b.expect("[aria-label=n2]", "owns 2, stores 2 copies")
	b.click("[aria-label=n2]", "Drain")
	b.confirm()
	b.expect("[aria-label=n2]", "Drained: it holds no copy")
	b.click("[aria-label=n2]", "Resume")
	b.expect("#notice", "is in use again")

	b.visit("queue?vhost=%2F&name=orders-0")
	b.submit("#move", "node", "n2")
	b.expect("#copies tbody tr:only-child", "n2")
	b.submit("#factor", "factor", "2")
	b.confirm()
	b.expect("#copies", "copy in sync")
	b.expect("#settings", "replication-factor: 2")
	channel.ExpectContents("orders-0", "kept")
}
