package dashboard_test

import (
	"net/url"
	"testing"

	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/streamclient"
)

func TestAStreamIsBrowsedFromAnOffsetAndShowsItsClients(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, "n1")
	node.StreamAddress = harness.ReserveAddress(t)
	node.Start()
	c, err := streamclient.Dial(node.StreamAddress)
	harness.Check(t, err)
	defer func() { _ = c.Close() }()
	harness.Check(t, c.Create("events"))
	harness.Check(t, c.Declare(0, "<shop>", "events"))
	harness.Check(t, c.Publish(0, 0, []byte("zero"), []byte("one"), []byte("<two>")))
	harness.Check(t, c.Subscribe(4, "events", streamclient.First, 0))
	node.AwaitDepth("events", 3, 0)

	v, page := logIn(t, node, "guest", "guest"), "/queue?vhost=%2F&name=events"
	v.get(page).expect(t, 200, `<td class="n">0</td><td class="n">3</td>`)
	peeked := v.post(page+"&do=peek", "count=1&from=2")
	peeked.expect(t, 200, "Offset 2 ·")
	peeked.expect(t, 200, "<two>")
	connection := v.get("/connection?name=" + url.QueryEscape(c.LocalAddr().String()+" -> "+node.StreamAddress))
	connection.expect(t, 200, "<bdi><shop></bdi>")
	connection.expect(t, 200, `<td class="n">4</td>`)
}
