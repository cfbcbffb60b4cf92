package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/admin/schema"
)

func newQueueDeclareCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "declare NAME", Short: "Declare a durable queue", Args: oneQueue}
	vhost := cmd.Flags().String("vhost", "/", "the queue's virtual host")
	copies := cmd.Flags().Int("copies", 0, "keep it on this many nodes (default: the node's --default-replication-factor)")
	owner := cmd.Flags().String("on", "", "make this `NODE` the owner of a new queue (default: the cluster chooses)")
	return reporting(cmd, func(cmd *cobra.Command, args []string) (report, error) {
		arguments := schema.Fields{}
		if cmd.Flags().Changed("copies") {
			if arguments["x-replication-factor"] = *copies; *copies < 1 {
				return report{}, usageError(cmd, errors.New("--copies must be at least 1"))
			}
		}
		var queue schema.Queue
		path := "/api/queues/" + url.PathEscape(*vhost) + "/" + url.PathEscape(args[0])
		if err := callJSON(cmd, http.MethodPut, path, schema.Fields{"durable": true, "node": *owner, "arguments": arguments}, nil); err != nil {
			return report{}, err
		} else if err := getJSON(cmd, path, &queue); err != nil {
			return report{}, err
		}
		text := fmt.Sprintf("Queue %q is owned by %s, and stored on %s.", queue.Name, queue.Node, listOrNone(queue.Members))
		return report{newQueueDocument(queue), printable(text) + "\n"}, nil
	})
}
