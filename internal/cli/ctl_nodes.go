package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/warrenmq/warren/internal/admin/schema"
)

const (
	startupTimeout  = 5 * time.Minute
	startupInterval = 250 * time.Millisecond
)

func nodeVerbs() []verb {
	return []verb{
		{usage: "status", summary: "Describe the node that --url names", run: printNodeStatus},
		{usage: "cluster_status", summary: "Describe the cluster's nodes, alarms and listeners", run: printClusterStatus},
		{usage: "await_startup", summary: "Wait until the node serves", timeout: startupTimeout, run: awaitStartup},
		{
			usage: "set_cluster_name NAME", summary: "Name the cluster", banner: "Setting cluster name to $1 ...",
			run: func(c *invocation) error { return c.put("/api/cluster-name", object{"name": c.args[0]}) },
		},
	}
}

func awaitStartup(c *invocation) error {
	ctx, cancel := context.WithTimeout(c.ctx, c.api.timeout)
	defer cancel()
	var last error
	for {
		_, err := c.api.as(nil).send(ctx, apiRequest{method: http.MethodGet, path: "/health/ready"})
		if err == nil || errors.Is(err, errInterrupted) || tlsRemedy(err) != "" {
			return err
		}
		// An attempt that the deadline cut short says less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if pause(ctx, startupInterval) != nil {
			if c.ctx.Err() != nil {
				return errInterrupted
			}
			return fmt.Errorf("the node was not ready within %s: %w", c.api.timeout, last)
		}
	}
}

type nodeOverview struct {
	Node            string `json:"node"`
	ClusterName     string `json:"cluster_name"`
	ProductName     string `json:"product_name"`
	ProductVersion  string `json:"product_version"`
	RabbitMQVersion string `json:"rabbitmq_version"`
	Totals          struct {
		Connections int `json:"connections"`
		Queues      int `json:"queues"`
	} `json:"object_totals"`
	Listeners []schema.Listener `json:"listeners"`
}

type nodeFacts struct {
	Name          string   `json:"name"`
	Running       bool     `json:"running"`
	Version       string   `json:"version"`
	Process       string   `json:"os_pid"`
	UptimeMillis  int64    `json:"uptime"`
	MemoryUsed    int64    `json:"mem_used"`
	MemoryLimit   int64    `json:"mem_limit"`
	MemoryAlarm   bool     `json:"mem_alarm"`
	DiskFree      int64    `json:"disk_free"`
	DiskFreeLimit int64    `json:"disk_free_limit"`
	DiskAlarm     bool     `json:"disk_free_alarm"`
	Partitions    []string `json:"partitions"`
}

func fetchStatus(c *invocation) (overview nodeOverview, nodes []nodeFacts, err error) {
	if err = c.get("/api/overview", &overview); err == nil {
		err = c.get("/api/nodes", &nodes)
	}
	return overview, nodes, err
}

// A statusItem is a member of a list in the JSON form, and a line in the text.
type statusItem struct {
	document object
	line     string
}

func (i statusItem) MarshalJSON() ([]byte, error) { return []byte(compactJSON(i.document)), nil }
func (i statusItem) String() string               { return i.line }

func (o nodeOverview) listenersOf(node string) []statusItem {
	items := []statusItem{}
	for _, listener := range o.Listeners {
		if listener.Node == node {
			items = append(items, statusItem{
				object{"node": node, "interface": listener.IPAddress, "port": listener.Port, "protocol": listener.Protocol},
				fmt.Sprintf("Node: %s, interface: %s, port: %d, protocol: %s", node, listener.IPAddress, listener.Port, listener.Protocol),
			})
		}
	}
	return items
}

func (n nodeFacts) alarms() []statusItem {
	items := []statusItem{}
	add := func(raised bool, resource, title string) {
		if raised {
			items = append(items, statusItem{object{"node": n.Name, "type": "resource_limit", "resource": resource}, title + " alarm on node " + n.Name})
		}
	}
	add(n.MemoryAlarm, "memory", "Memory")
	add(n.DiskAlarm, "disk", "Free disk space")
	return items
}

func printSection[T string | statusItem](c *invocation, title string, lines ...T) {
	c.output.WriteString(title + "\n\n")
	for _, line := range lines {
		c.printLine(fmt.Sprint(line))
	}
	if len(lines) == 0 {
		c.printLine("(none)")
	}
	c.printLine("")
}

func printNodeStatus(c *invocation) error {
	overview, nodes, err := fetchStatus(c)
	if err != nil {
		return err
	}
	position := slices.IndexFunc(nodes, func(node nodeFacts) bool { return node.Name == overview.Node })
	if position < 0 {
		return fmt.Errorf("node %s is not yet a member of its cluster", overview.Node)
	}
	node := nodes[position]
	process, _ := strconv.Atoi(node.Process) // Zero stands for unknown.
	uptime := node.UptimeMillis / 1000
	if c.wantsJSON() {
		return c.printJSON(object{
			"node": node.Name, "pid": process, "uptime": uptime,
			"product_name": overview.ProductName, "product_version": overview.ProductVersion, "rabbitmq_version": overview.RabbitMQVersion,
			"alarms": node.alarms(), "listeners": overview.listenersOf(node.Name),
			"memory": object{"total": object{"rss": node.MemoryUsed}}, "vm_memory_high_watermark_limit": node.MemoryLimit,
			"disk_free": node.DiskFree, "disk_free_limit": node.DiskFreeLimit,
			"totals": object{"connection_count": overview.Totals.Connections, "queue_count": overview.Totals.Queues},
		}, "")
	}
	c.remark("Status of node %s ...", node.Name)
	printSection(c, "Runtime", "OS PID: "+node.Process, fmt.Sprint("Uptime (seconds): ", uptime),
		"Product name: "+overview.ProductName, "Product version: "+overview.ProductVersion,
		"RabbitMQ version: "+overview.RabbitMQVersion, "Node name: "+node.Name)
	printSection(c, "Alarms", node.alarms()...)
	printSection(c, "Memory", "Total memory used: "+formatDiskSpace(node.MemoryUsed), "Memory high watermark: "+formatDiskSpace(node.MemoryLimit))
	printSection(c, "Free Disk Space", "Low free disk space watermark: "+formatDiskSpace(node.DiskFreeLimit), "Free disk space: "+formatDiskSpace(node.DiskFree))
	printSection(c, "Cluster Totals", fmt.Sprint("Connection count: ", overview.Totals.Connections), fmt.Sprint("Queue count: ", overview.Totals.Queues))
	printSection(c, "Listeners", overview.listenersOf(node.Name)...)
	return nil
}

func printClusterStatus(c *invocation) error {
	overview, nodes, err := fetchStatus(c)
	if err != nil {
		return err
	}
	members, running, alarms := []string{}, []string{}, []statusItem{}
	versions, partitions, listeners := object{}, object{}, object{}
	var versionLines, partitionLines []string
	var listenerLines []statusItem
	for _, node := range nodes {
		members = append(members, node.Name)
		if !node.Running {
			continue
		}
		running, alarms = append(running, node.Name), append(alarms, node.alarms()...)
		version := cmp.Or(node.Version, unknownValue)
		versions[node.Name] = object{"rabbitmq_name": overview.ProductName, "rabbitmq_version": version}
		versionLines = append(versionLines, node.Name+": "+overview.ProductName+" "+version)
		listeners[node.Name] = overview.listenersOf(node.Name)
		listenerLines = append(listenerLines, overview.listenersOf(node.Name)...)
		if len(node.Partitions) > 0 {
			partitions[node.Name] = node.Partitions
			partitionLines = append(partitionLines, "Node "+node.Name+" cannot communicate with "+listOrNone(node.Partitions))
		}
	}
	if c.wantsJSON() {
		return c.printJSON(object{
			"cluster_name": overview.ClusterName, "disk_nodes": members, "ram_nodes": []string{}, "running_nodes": running,
			"versions": versions, "alarms": alarms, "partitions": partitions, "listeners": listeners,
		}, "")
	}
	c.remark("Cluster status of node %s ...", overview.Node)
	printSection(c, "Basics", "Cluster name: "+overview.ClusterName)
	printSection(c, "Disk Nodes", members...)
	printSection(c, "Running Nodes", running...)
	printSection(c, "Versions", versionLines...)
	printSection(c, "Alarms", alarms...)
	printSection(c, "Network Partitions", partitionLines...)
	printSection(c, "Listeners", listenerLines...)
	return nil
}
