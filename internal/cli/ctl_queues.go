package cli

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/warrenmq/warren/internal/admin/schema"
)

const (
	queuePath    = "/api/queues/$vhost/$1"
	missingQueue = `no queue "$1" in vhost "$vhost"`

	queueCounts = `consumers messages_ready messages_unacknowledged`
)

func queueVerbs() []verb {
	queues := listing{
		path: "/api/queues/$vhost", defaults: "name messages",
		others: queueCounts + ` arguments auto_delete durable effective_policy_definition
			exclusive leader members mirror_pids node online operator_policy pid
			policy slave_pids state synchronised_mirror_pids synchronised_slave_pids type`,
		unreported: `consumer_capacity consumer_utilisation disk_reads disk_writes exclusive_consumer_pid exclusive_consumer_tag
			head_message_timestamp memory message_bytes message_bytes_persistent message_bytes_ram message_bytes_ready
			message_bytes_unacknowledged messages_persistent messages_ram messages_ready_ram messages_unacknowledged_ram owner_pid`,
		derived: derivations{
			"arguments": tableField("arguments"), "pid": fieldOf("node"),
			"mirror_pids": besidesOwner("members"), "synchronised_mirror_pids": besidesOwner("online"),
			"slave_pids": besidesOwner("members"), "synchronised_slave_pids": besidesOwner("online"),
		},
	}
	for count := range strings.FieldsSeq("messages " + queueCounts) {
		// No script should take a queue that is down for an empty one.
		queues.derived[count] = func(queue object) any {
			if queue["state"] == schema.QueueDown {
				return nil
			}
			return queue[count]
		}
	}
	var asked nodeOverview
	queues.keep = func(c *invocation, queue object) bool {
		online, offline, local, down := c.enabled("online"), c.enabled("offline"), c.enabled("local"), queue["state"] == schema.QueueDown
		return !online && !offline && !local || online && !down || offline && down || local && queue["node"] == asked.Node
	}
	listQueues := queues.selectable(verb{
		usage: "list_queues", summary: "List a vhost's queues", scope: inVhost,
		flags: func(flags *pflag.FlagSet) {
			flags.Bool("online", false, "list those that are not down")
			flags.Bool("offline", false, "list those that are down")
			flags.Bool("local", false, "list those that the node of --url owns")
		},
	})
	printQueues := listQueues.run
	listQueues.run = func(c *invocation) error {
		if c.enabled("local") {
			if err := c.get("/api/overview", &asked); err != nil {
				return err
			}
		}
		c.remark("Timeout: %.1f seconds ...", c.api.timeout.Seconds())
		c.remark("Listing queues for vhost %s ...", c.flag(vhostFlag))
		return printQueues(c)
	}

	return []verb{listQueues, {
		usage: "purge_queue QUEUE", summary: "Drop a queue's ready messages",
		banner: "Purging queue '$1' in vhost '$vhost' ...", scope: inVhost, missing: missingQueue,
		run: deleting(queuePath + "/contents"),
	}, {
		usage: "delete_queue QUEUE", summary: "Delete a queue",
		scope: inVhost, missing: missingQueue, run: deleteQueue,
		flags: func(flags *pflag.FlagSet) {
			flags.BoolP("if-empty", "e", false, "fail if it has messages")
			flags.BoolP("if-unused", "u", false, "fail if it has consumers")
		},
	}, listing{
		path: "/api/exchanges/$vhost", defaults: "name type", others: "arguments auto_delete durable internal policy",
		derived: derivations{"arguments": tableField("arguments")},
	}.selectable(verb{
		usage: "list_exchanges", summary: "List a vhost's exchanges", banner: "Listing exchanges for vhost $vhost ...", scope: inVhost,
	}), listing{
		path: "/api/bindings/$vhost", defaults: "source_name source_kind destination_name destination_kind routing_key arguments",
		derived: derivations{
			"source_name": fieldOf("source"), "source_kind": func(object) any { return "exchange" },
			"destination_name": fieldOf("destination"), "destination_kind": fieldOf("destination_type"),
			"arguments": tableField("arguments"),
		},
	}.selectable(verb{
		usage: "list_bindings", summary: "List a vhost's bindings", banner: "Listing bindings for vhost $vhost...", scope: inVhost,
	})}
}

// besidesOwner derives a column of mirrors from a list of a queue's nodes.
func besidesOwner(name string) func(object) any {
	return func(queue object) any {
		nodes, _ := queue[name].([]any)
		return slices.DeleteFunc(append([]any{}, nodes...), func(node any) bool { return node == queue["node"] })
	}
}

func deleteQueue(c *invocation) error {
	// The answer to the DELETE has no count.
	var queue object
	if err := c.get(queuePath, &queue); err != nil {
		return err
	}
	var query, conditions []string
	for _, condition := range []string{"empty", "unused"} {
		if c.enabled("if-" + condition) {
			query, conditions = append(query, "if-"+condition+"=true"), append(conditions, "if queue is "+condition+" ")
		}
	}
	c.banner = "Deleting queue '$1' on vhost '$vhost' " + strings.Join(conditions, "and ") + "..."
	if ready := queue["messages_ready"]; ready != nil && queue["state"] != schema.QueueDown {
		c.remark("Queue was successfully deleted with %v ready messages", ready)
	} else {
		c.remark("Queue was successfully deleted")
	}
	return c.delete(strings.TrimSuffix(queuePath+"?"+strings.Join(query, "&"), "?"))
}
