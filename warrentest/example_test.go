package warrentest_test

import (
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/warrentest"
)

func ExampleStart() {
	t := new(exampleT) // in a test, its *testing.T
	defer t.end()

	broker := warrentest.Start(t)

	connection := must(amqp091.Dial(broker.URL()))
	defer func() { _ = connection.Close() }()
	channel := must(connection.Channel())
	must(channel.QueueDeclare("orders", true, false, false, false, nil))
	deliveries := must(channel.Consume("orders", "", true, false, false, false, nil))
	if err := channel.Publish("", "orders", false, false, amqp091.Publishing{Body: []byte("two avocados")}); err != nil {
		t.Fatalf("%v", err)
	}
	fmt.Printf("%s\n", (<-deliveries).Body)
	// Output: two avocados
}

func ExampleStartCluster() {
	t := new(exampleT) // in a test, its *testing.T
	defer t.end()

	cluster := warrentest.StartCluster(t, 3)

	// The queue has two copies, and its owner is n1.
	channel := must(must(amqp091.Dial(cluster.Nodes[0].URL())).Channel())
	must(channel.QueueDeclare("receipts", true, false, false, false, amqp091.Table{"x-replication-factor": 2, "x-queue-leader-locator": "client-local"}))
	if err := channel.Confirm(false); err != nil {
		t.Fatalf("%v", err)
	}
	confirmation := must(channel.PublishWithDeferredConfirm("", "receipts", false, false, amqp091.Publishing{Body: []byte("paid")}))
	fmt.Println("confirmed:", confirmation.Wait())

	cluster.Owner("receipts").Kill()

	connection := must(amqp091.Dial(cluster.Nodes[1].URL()))
	defer func() { _ = connection.Close() }()
	deliveries := must(must(connection.Channel()).Consume("receipts", "", true, false, false, false, nil))
	fmt.Printf("%s\n", (<-deliveries).Body)
	// Output:
	// confirmed: true
	// paid
}

func must[V any](value V, err error) V {
	if err != nil {
		log.Panic(err)
	}
	return value
}

// exampleT stands in for the *testing.T that an example lacks.
type exampleT struct{ cleanups []func() }

func (*exampleT) Helper()                                {}
func (*exampleT) Logf(string, ...any)                    {}
func (*exampleT) Errorf(format string, arguments ...any) { log.Panicf(format, arguments...) }
func (*exampleT) Fatalf(format string, arguments ...any) { log.Panicf(format, arguments...) }
func (t *exampleT) Cleanup(cleanup func())               { t.cleanups = append(t.cleanups, cleanup) }

func (t *exampleT) TempDir() string {
	directory := must(os.MkdirTemp("", "warrentest"))
	t.Cleanup(func() { _ = os.RemoveAll(directory) })
	return directory
}

func (t *exampleT) end() {
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}
