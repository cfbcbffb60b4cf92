package cli

import (
	"strings"

	"github.com/spf13/pflag"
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
			exclusive exclusive_consumer_tag leader members node online operator_policy pid
			policy state type`,
		derived: derivations{"arguments": tableField("arguments"), "pid": field("node")},
	}
	for count := range strings.FieldsSeq("messages " + queueCounts) {
		// No script should take a queue that is down for an empty one.
		queues.derived[count] = func(queue object) any {
			if queue["state"] == "down" {
				return nil
			}
			return queue[count]
		}
	}
	listQueues := queues.selectable(verb{usage: "list_queues", summary: "List a vhost's queues", scope: inVhost})
	printQueues := listQueues.run
	listQueues.run = func(c *invocation) error {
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
			"source_name": field("source"), "source_kind": func(object) any { return "exchange" },
			"destination_name": field("destination"), "destination_kind": field("destination_type"),
			"arguments": tableField("arguments"),
		},
	}.selectable(verb{
		usage: "list_bindings", summary: "List a vhost's bindings", banner: "Listing bindings for vhost $vhost...", scope: inVhost,
	})}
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
	if ready := queue["messages_ready"]; ready != nil && queue["state"] != "down" {
		c.remark("Queue was successfully deleted with %v ready messages", ready)
	} else {
		c.remark("Queue was successfully deleted")
	}
	return c.delete(strings.TrimSuffix(queuePath+"?"+strings.Join(query, "&"), "?"))
}
