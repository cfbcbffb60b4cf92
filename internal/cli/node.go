package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/admin/schema"
)

func newNodeCommand() *cobra.Command {
	return newGroup("node", "Look at nodes, and take them out of use", reporting(&cobra.Command{
		Use:   "list",
		Short: "List the cluster's nodes",
		Args:  noArguments,
	}, listNodes), newDrainCommand(), newResumeCommand(), newForgetCommand())
}

func listNodes(cmd *cobra.Command, _ []string) (report, error) {
	nodes, err := fetchNodes(cmd)
	if err != nil {
		return report{}, err
	}
	var table textTable
	table.add("NAME", "STATE", "ROLE", "ADDRESS", "QUEUES", "CONNECTIONS", "DISK FREE", "UPTIME", "VERSION", "COPIES", "ZONE")
	for _, node := range nodes {
		connections, disk, uptime, version := unknownValue, unknownValue, unknownValue, unknownValue
		if answered := node.Version != ""; answered {
			connections = strconv.Itoa(node.Connections)
			disk = formatDiskSpace(node.DiskFree)
			if node.DiskFreeAlarm {
				disk += " (alarm)"
			}
			uptime = formatUptime(time.Duration(node.UptimeMillis) * time.Millisecond)
			version = node.Version
		}
		queues := strconv.Itoa(node.Queues)
		if node.Witness {
			queues = "witness"
		}
		state := node.State
		if node.BeingDrained {
			state += ", drained"
		}
		table.add(node.Name, state, node.Role, cmp.Or(node.ClusterAddress, "-"), queues, connections, disk, uptime, version, strconv.Itoa(node.Copies), cmp.Or(node.Zone, "-"))
	}
	return report{nodes, table.String()}, nil
}

// fetchNodes returns the nodes by name, with n2 before n10.
func fetchNodes(cmd *cobra.Command) ([]schema.Node, error) {
	nodes := []schema.Node{}
	err := getJSON(cmd, "/api/nodes", &nodes)
	slices.SortFunc(nodes, func(a, b schema.Node) int { return schema.CompareNodes(a.Name, b.Name) })
	return nodes, err
}

func formatDiskSpace(bytes int64) string {
	size, units := float64(bytes)/(1<<20), []string{"MiB", "GiB", "TiB"}
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %s", size, units[0])
}

func formatUptime(uptime time.Duration) string {
	const day = 24 * time.Hour
	if uptime >= day {
		return fmt.Sprintf("%dd%dh", uptime/day, uptime%day/time.Hour)
	}
	return uptime.Truncate(time.Second).String()
}
