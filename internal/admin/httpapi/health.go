package httpapi

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/pattern"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// livePatience is how long an iteration of the loop may take before the node counts as hung.
const livePatience = 10 * time.Second

// A check is a health check's answer. Each has some fields of its own.
type check map[string]any

var healthy = check{"status": "ok"}

func failed(reason string, details check) (any, error) {
	details["status"], details["reason"] = "failed", reason
	return reply{http.StatusServiceUnavailable, details}, nil
}

// live passes while a node starts or waits for its cluster, since a restart would not help that.
func live(c *call) (any, error) {
	if c.Node == nil {
		return healthy, nil
	}
	turned := make(chan bool, 1)
	go func() { turned <- c.Reporter.Serving() }()
	select {
	case <-turned:
		return healthy, nil
	case <-time.After(livePatience):
		return failed("the node does not respond", check{})
	}
}

// ready does not ask for a majority, since queues work without one.
func ready(c *call) (any, error) {
	if reason := c.unready(); reason != "" {
		return failed(reason, check{})
	}
	return healthy, nil
}

// unready says why the node takes no clients, or is empty if it does.
func (c *call) unready() string {
	switch {
	case c.Node != nil:
		return c.Reporter.Unready()
	case c.server.joining.Load():
		return "the node is waiting to join a cluster; its log says what each address of --join answers"
	default:
		return "the node is reading its data directory"
	}
}

// explain gives a node's refusal to serve its present cause.
func (c *call) explain(err error) error {
	if errors.Is(err, report.ErrUnavailable) {
		return errors.New(cmp.Or(c.unready(), err.Error()))
	}
	return err
}

func nodeRuns(c *call) (any, error) {
	switch found, err := node(c); {
	case len(found) == 0:
		return nil, cmp.Or(err, report.ErrNotFound)
	case !found[0].Running:
		return failed("the node is "+found[0].State, check{})
	default:
		return healthy, nil
	}
}

// hasCatalog has nothing left to check: the login was looked up there.
func hasCatalog(*call) (any, error) { return healthy, nil }

func checkAlarms(nodes []schema.Node, where string) (any, error) {
	var raised []check
	for _, node := range nodes {
		if node.DiskFreeAlarm {
			raised = append(raised, check{"node": node.Name, "resource": "disk"})
		}
		if node.MemoryAlarm {
			raised = append(raised, check{"node": node.Name, "resource": "memory"})
		}
	}
	if raised != nil {
		return failed("There are alarms in effect "+where, check{"alarms": raised})
	}
	return healthy, nil
}

func alarms(c *call) (any, error) {
	nodes, err := c.Reporter.Nodes(c.ctx)
	if err != nil {
		return nil, err
	}
	return checkAlarms(nodes, "in the cluster")
}

func (c *call) own() (name string, share *report.Share, err error) {
	share, err = c.Reporter.Own(report.Question{Node: true}, func(cat *catalog.Catalog) { name = cat.Name(c.Broker.Node) })
	return name, share, err
}

func localAlarms(c *call) (any, error) {
	name, share, err := c.own()
	if err != nil {
		return nil, err
	}
	return checkAlarms([]schema.Node{{Name: name, Process: *share.Process}}, "on the node")
}

func quorumCritical(c *call) (any, error) {
	switch queues, majority, err := c.Reporter.Critical(); {
	case err != nil:
		return nil, err
	case len(queues) > 0:
		return failed("There are queues that would have too few copies in sync without this node", check{"queues": queues})
	case majority:
		return failed("The cluster would have no majority without this node", check{"queues": []named{}})
	default:
		return healthy, nil
	}
}

// leaderless finds the quorum queues, and the other replicated ones, that are down.
func leaderless(c *call) (any, error) {
	names, err := pattern.Compile(c.names["pattern"])
	if err != nil {
		return nil, badRequest(err)
	}
	known, err := c.vhostNames(c.knowsOf)
	if err != nil {
		return nil, err
	}
	queues, err := c.Reporter.Queues(c.ctx, c.vhost())
	var down []check
	for _, queue := range queues {
		if replicated := queue.Type == string(catalog.Quorum) || len(queue.Copies) > 0 || queue.ReplicationFactor > 0; replicated && queue.State != schema.QueueRunning && known[queue.Vhost] && names.Match(queue.Name) {
			down = append(down, check{"name": queue.Name, "virtual_host": queue.Vhost, "type": queue.Type})
		}
	}
	if down != nil {
		return failed("There are replicated queues that are down or stalled", check{"queues": down})
	}
	return healthy, err
}

func portListener(c *call) (any, error) {
	port, err := strconv.Atoi(c.names["port"])
	if err != nil {
		return nil, report.Refusal("the port is not a number")
	}
	_, share, err := c.own()
	if err != nil {
		return nil, err
	}
	var ports []int
	for _, listener := range share.Listeners {
		ports = append(ports, listener.Port)
	}
	if !slices.Contains(ports, port) {
		return failed("No active listener", check{"missing": port, "ports": ports})
	}
	return check{"status": "ok", "port": port}, nil
}

var protocolAliases = map[string]string{
	"amqp091": "amqp", "amqp0-9-1": "amqp", "amqp0.9.1": "amqp", "amqp 0-9-1": "amqp", "amqps": "amqp/ssl", "amqp+tls": "amqp/ssl", "amqp/tls": "amqp/ssl",
	"amqp10": "amqp", "amqp1.0": "amqp", "amqp 1.0": "amqp", "management": "http", "http_api": "http", "prometheus": "http/prometheus", "cluster": "clustering", "distribution": "clustering",
}

func protocolListener(c *call) (any, error) {
	_, share, err := c.own()
	if err != nil {
		return nil, err
	}
	var protocols, missing []string
	for _, listener := range share.Listeners {
		protocols = append(protocols, listener.Protocol)
	}
	for name := range strings.SplitSeq(strings.ToLower(c.names["protocol"]), ",") {
		if !slices.Contains(protocols, cmp.Or(protocolAliases[name], name)) {
			missing = append(missing, name)
		}
	}
	if missing != nil {
		return failed("No active listener", check{"missing": missing, "protocols": protocols})
	}
	return check{"status": "ok", "protocols": protocols}, nil
}

func certificateExpiration(c *call) (any, error) {
	count, err := strconv.ParseUint(c.names["within"], 10, 16)
	days := map[string]int{"days": 1, "weeks": 7, "months": 30, "years": 365}[strings.ToLower(c.names["unit"])]
	if err != nil || days == 0 {
		return nil, report.Refusal("give a number of days, weeks, months or years")
	}
	var expiring []check
	for protocol, notAfter := range c.Certificates {
		if end := notAfter(); end.Before(time.Now().AddDate(0, 0, days*int(count))) {
			expiring = append(expiring, check{"protocol": protocol, "expires_on": end.UTC().Format(time.DateTime)})
		}
	}
	if expiring != nil {
		return failed("Certificates expiring", check{"expired": expiring})
	}
	return healthy, nil
}

// aliveness passes a message through a queue of its own, which needs the catalog too.
func aliveness(c *call) (any, error) {
	if err := c.require(c.hasPermission(c.user.Name)); err != nil {
		return nil, accessRefused(noPermissions(c.user.Name, c.vhost()))
	}
	if err := c.inSession(true, (*session).echo); err != nil {
		return failed(err.Error(), check{})
	}
	return healthy, nil
}
