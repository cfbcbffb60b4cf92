package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/cli/client"
	"github.com/warrenmq/warren/internal/protocols/amqp091/codec"
)

const vhostFlag = "vhost"

var errInterrupted = errors.New("interrupted")

// speakingAMQP gives cmd the flag that findListeners reads.
func speakingAMQP(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String(vhostFlag, "", `the virtual host (default "/", or the path of an amqp:// URL)`)
	return cmd
}

// dialQueue opens an AMQP connection to the node that --url names. With declare, it creates the queue unless that exists.
func dialQueue(cmd *cobra.Command, queue string, declare bool) (*client.Connection, error) {
	listeners, err := findListeners(cmd)
	if err != nil {
		return nil, err
	}
	config, err := clientTLS(cmd)
	if err != nil {
		return nil, err
	}
	connection, err := client.Dial(cmd.Context(), listeners[0], client.Options{Name: cmd.CommandPath(), TLS: config})
	if err != nil || !declare {
		return connection, withTLSRemedy(err)
	}
	// Looking first also accepts a queue that was made with other settings.
	_, err = connection.Declare(codec.QueueDeclare{Queue: queue, Passive: true})
	if client.HasCode(err, codec.NotFound) {
		_, err = connection.Declare(codec.QueueDeclare{Queue: queue, Durable: true})
	}
	if err != nil {
		return nil, cmp.Or(err, connection.Close())
	}
	return connection, nil
}

// findListeners returns the AMQP URL of the node that --url names, and then
// those of the other nodes whose addresses it can tell.
func findListeners(cmd *cobra.Command) ([]*url.URL, error) {
	node, err := nodeURL(cmd)
	if err != nil {
		return nil, err
	}
	listeners := []*url.URL{node}
	if strings.HasPrefix(node.Scheme, "http") {
		// Only these fields, since RabbitMQ sends [] for some objects that are empty.
		var overview struct {
			Node      string            `json:"node"`
			Listeners []schema.Listener `json:"listeners"`
		}
		if err := getJSON(cmd, "/api/overview", &overview); err != nil {
			return nil, err
		}
		if listeners, err = listenerURLs(node, overview.Node, overview.Listeners); err != nil {
			return nil, err
		}
	}
	if vhost := cmd.Flag(vhostFlag); vhost.Changed {
		for _, listener := range listeners {
			listener.Path, listener.RawPath = "/"+vhost.Value.String(), ""
		}
	}
	return listeners, nil
}

func listenerURLs(api *url.URL, answering string, listeners []schema.Listener) ([]*url.URL, error) {
	apiAddress, _ := netip.ParseAddr(api.Hostname()) // a name gives the zero address
	onThisMachine := apiAddress.IsLoopback() || api.Hostname() == "localhost"

	// A password that went to the API over TLS is not then sent in the clear.
	scheme, protocol := "amqp", "amqp"
	if api.Scheme == "https" || !slices.ContainsFunc(listeners, func(listener schema.Listener) bool {
		return listener.Node == answering && listener.Protocol == protocol
	}) {
		scheme, protocol = "amqps", "amqp/ssl"
	}

	found, seen := []*url.URL{nil}, map[string]bool{}
	for _, listener := range listeners {
		host := listener.IPAddress
		// Another machine's loopback address would lead to the wrong broker.
		address, _ := netip.ParseAddr(host)
		unusable := host == "" || address.IsUnspecified() || address.IsLoopback() && !onThisMachine
		if listener.Protocol != protocol || seen[listener.Node] || unusable && listener.Node != answering {
			continue
		}
		// A certificate names the host that the user gave, seldom its address.
		if unusable || scheme == "amqps" && listener.Node == answering {
			host = api.Hostname()
		}
		seen[listener.Node] = true
		target := &url.URL{Scheme: scheme, User: api.User, Host: net.JoinHostPort(host, strconv.Itoa(listener.Port))}
		if listener.Node == answering {
			found[0] = target
		} else {
			found = append(found, target)
		}
	}
	if found[0] == nil && api.Scheme == "https" {
		return nil, fmt.Errorf("the node at %s has no AMQP port with TLS open; give --url an amqp:// URL to do without", api.Host)
	}
	if found[0] == nil {
		return nil, fmt.Errorf("the node at %s has no AMQP port open; wait until it has started, or give --url an amqp:// URL", api.Host)
	}
	return found, nil
}

// orInterrupted replaces the context's wording of a signal with the user's.
func orInterrupted(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil && errors.Is(err, cause) {
		// Anything joined to the cause, such as a failed clean-up, still matters.
		_, rest, _ := strings.Cut(err.Error(), "\n")
		if rest != "" {
			return fmt.Errorf("%w; %s", errInterrupted, rest)
		}
		return errInterrupted
	}
	return err
}
