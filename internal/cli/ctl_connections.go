package cli

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/pflag"
)

// The API has no process ids, so a name stands in wherever rabbitmqctl has one.
func connectionVerbs() []verb {
	vhostFilter := func(flags *pflag.FlagSet) {
		flags.StringP(vhostFlag, "p", "", "list only this virtual host (default: all)")
	}
	inChosenVhost := func(c *invocation, item object) bool {
		return c.flag(vhostFlag) == "" || item["vhost"] == c.flag(vhostFlag)
	}
	return []verb{listing{
		path: "/api/connections", defaults: "user peer_host peer_port state", keep: inChosenVhost,
		others: `auth_mechanism channel_max channels client_properties connected_at frame_max host name node
			peer_cert_issuer peer_cert_subject peer_cert_validity pid port protocol recv_oct send_oct
			send_pend ssl ssl_cipher ssl_hash ssl_key_exchange ssl_protocol timeout vhost`,
		unreported: "container_id recv_cnt send_cnt",
		derived:    derivations{"pid": fieldOf("name"), "client_properties": tableField("client_properties")},
	}.selectable(verb{
		usage: "list_connections", summary: "List the cluster's connections", banner: "Listing connections ...", flags: vhostFilter,
	}), listing{
		path: "/api/channels", defaults: "pid user consumer_count messages_unacknowledged", keep: inChosenVhost,
		others: `acks_uncommitted confirm connection global_prefetch_count messages_uncommitted messages_unconfirmed name node number
			prefetch_count state transactional vhost`,
		derived: derivations{"pid": fieldOf("name"), "connection": fieldOf("connection_details", "name")},
	}.selectable(verb{
		usage: "list_channels", summary: "List the cluster's channels", banner: "Listing channels ...", flags: vhostFilter,
	}), listing{
		path: "/api/consumers/$vhost", defaults: "queue_name channel_pid consumer_tag ack_required prefetch_count active arguments",
		others: "activity_status",
		derived: derivations{
			"queue_name": fieldOf("queue", "name"), "channel_pid": fieldOf("channel_details", "name"), "arguments": tableField("arguments"),
		},
	}.selectable(verb{
		usage: "list_consumers", summary: "List a vhost's consumers", banner: "Listing consumers in vhost $vhost ...", scope: inVhost,
	}), {
		usage: "close_connection CONNECTION EXPLANATION", summary: "Close a connection, given the name or pid that list_connections shows",
		banner: "Closing connection $1, reason: $2...", missing: `no connection "$1"; 'warren ctl list_connections name' shows those that exist`,
		run: func(c *invocation) error { return closeConnection(c, "$1", c.args[1]) },
	}, {
		usage: "close_all_connections EXPLANATION", summary: "Close the connections of a vhost, or of a node",
		banner: "Closing all connections in vhost $vhost, reason: $1...", scope: inVhost, run: closeAllConnections,
		flags: func(flags *pflag.FlagSet) {
			flags.Bool("global", false, "close those of every vhost, on the node that --url names")
			flags.Uint32("limit", 0, "close at most this many")
			flags.Uint32("per-connection-delay", 0, "wait this many `MILLISECONDS` between two")
		},
	}}
}

func closeConnection(c *invocation, segment, explanation string) error {
	return c.change(apiRequest{
		method: http.MethodDelete, path: "/api/connections/" + segment,
		header: http.Header{"X-Reason": {printable(explanation)}},
	}, new(any))
}

func closeAllConnections(c *invocation) error {
	path := "/api/vhosts/$vhost/connections"
	var overview nodeOverview
	if c.enabled("global") {
		if c.cmd.Flag(vhostFlag).Changed {
			return usageError(c.cmd, errors.New("--global and --vhost exclude each other"))
		}
		if err := c.get("/api/overview", &overview); err != nil {
			return err
		}
		path, c.banner = "/api/connections", ""
		c.remark("Closing all connections to node %s (across all vhosts), reason: %s...", overview.Node, c.args[0])
	}
	var connections []struct{ Name, Node string }
	if err := c.get(path, &connections); err != nil {
		return err
	}
	var closed int64
	for _, connection := range connections {
		if c.enabled("global") && connection.Node != overview.Node {
			continue
		}
		if closed > 0 {
			if closed == c.number("limit") {
				break
			}
			if err := pause(c.ctx, time.Duration(c.number("per-connection-delay"))*time.Millisecond); err != nil {
				return err
			}
		}
		switch err := closeConnection(c, literalSegment(connection.Name), c.args[0]); {
		case err == nil:
			closed++
		case !errors.Is(err, errNotFound): // It may have left by itself.
			return err
		}
	}
	c.remark("Closed %d connections", closed)
	if c.enabled("global") || closed > 0 && closed == c.number("limit") {
		return nil
	}
	return checkNoneSilent(c, closed)
}

// checkNoneSilent fails if the list of connections may have lacked a node's.
func checkNoneSilent(c *invocation, closed int64) error {
	var nodes []struct{ Name, State string }
	err := c.get("/api/nodes", &nodes)
	if refusal, ok := errors.AsType[*apiRefusal](err); ok && refusal.status == http.StatusUnauthorized {
		return nil // Only those who monitor can know.
	}
	for _, node := range nodes {
		if node.State == "suspect" || node.State == "unreachable" {
			return fmt.Errorf("closed %d connections, but node %q is %s, so some there may still be open", closed, node.Name, node.State)
		}
	}
	return err
}
