// Warren is a clustered AMQP 0-9-1 message broker and its command line.
package main

import (
	"os"

	"github.com/warrenmq/warren/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
