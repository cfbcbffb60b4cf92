// Worker does tasks until it is stopped.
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
	check(channel.Qos(10, 0, false))
	tasks, err := channel.Consume("tasks", "", false, false, false, false, nil)
	check(err)

	for task := range tasks {
		fmt.Println("done", string(task.Body))
		// Acknowledge last, so that a crash hands the task to another worker.
		check(task.Ack(false))
	}
	log.Fatal("the broker ended the subscription")
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
