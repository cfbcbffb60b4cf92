package replication_test

import (
	"testing"

	amqp10 "github.com/Azure/go-amqp"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestLinksRideThroughAFailoverAndAMove(t *testing.T) {
	t.Parallel()
	p := startPair(t, noRepair...)
	session := client.Begin(t, p.gateway.URL())
	sender, receiver := session.Sender(client.Address(p.name), nil), session.Receiver(client.Address(p.name), &amqp10.ReceiverOptions{Credit: 2})
	sender.StoreBodies("held")
	held := receiver.Expect("held")[0]

	p.owner.Kill()
	sender.StoreBodies("after the failover")
	harness.Check(t, receiver.AcceptMessage(session.Context, held))
	receiver.Take("after the failover")

	p.owner.Start()
	p.awaitInSync(2)
	harness.Check(t, p.gateway.TryCommand(t.Context(), "queue", "move", p.name, "--to", p.gateway.Name))
	// They are more than the link's credit, which has to come back.
	bodies := client.Numbers(0, 10)
	sender.StoreBodies(bodies...)
	for _, body := range bodies {
		receiver.Take(body)
	}
	p.gateway.AwaitDepth(p.name, 0, 0)
}

func TestModifiedAnnotationsOutliveTheOwnerAndARestart(t *testing.T) {
	t.Parallel()
	p := startPair(t, noRepair...)
	next := func(node *harness.Node) (*client.Session, *client.Receiver, *amqp10.Message) {
		session := client.Begin(t, node.URL())
		receiver := session.Receiver(client.Address(p.name), &amqp10.ReceiverOptions{Credit: -1})
		harness.Check(t, receiver.IssueCredit(1))
		return session, receiver, receiver.Expect("order")[0]
	}
	expectModified := func(node *harness.Node) {
		t.Helper()
		session, _, m := next(node)
		harness.Equal(t, "annotation", m.Annotations["x-opt-reason"], any("no stock"))
		harness.Equal(t, "failed deliveries", m.Header.DeliveryCount, 1)
		harness.Check(t, session.Connection.Close())
	}
	client.Open(t, p.gateway.URL()).Send("", p.name, "order")
	session, receiver, m := next(p.gateway)
	harness.Check(t, receiver.ModifyMessage(session.Context, m, &amqp10.ModifyMessageOptions{DeliveryFailed: true, Annotations: amqp10.Annotations{"x-opt-reason": "no stock"}}))
	// This is accepted only once what came before it is on both copies.
	session.Sender(client.Address(p.name), nil).StoreBodies("later")

	p.bounce()
	expectModified(p.gateway)
	for _, node := range p.cluster.Nodes {
		node.Stop()
	}
	p.cluster.Start()
	p.awaitInSync(2)
	expectModified(p.owner)
}
