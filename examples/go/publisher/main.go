// Publisher sends each of its arguments as a task.
package main

import (
	"cmp"
	"fmt"
	"log"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"
)

func main() {
	connection, err := amqp.Dial(cmp.Or(os.Getenv("AMQP_URL"), "amqp://guest:guest@localhost:5672/"))
	check(err)
	channel, err := connection.Channel()
	check(err)
	_, err = channel.QueueDeclare("tasks", true, false, false, false, amqp.Table{"x-replication-factor": 2})
	check(err)
	check(channel.Confirm(false))

	for _, task := range os.Args[1:] {
		message := amqp.Publishing{Body: []byte(task), DeliveryMode: amqp.Persistent}
		confirmation, err := channel.PublishWithDeferredConfirm("", "tasks", false, false, message)
		check(err)
		// A task is safe only once it is confirmed.
		if !confirmation.Wait() {
			log.Fatalf("%s was not confirmed", task)
		}
		fmt.Println("sent", task)
	}
	check(connection.Close())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
