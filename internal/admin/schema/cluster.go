// Package schema holds the JSON documents of the HTTP API, for the server
// and its clients. Names are RabbitMQ's wherever it has the field.
package schema

import (
	"cmp"
	"strings"
)

// Overview answers GET /api/overview.
type Overview struct {
	ClusterName       string       `json:"cluster_name"`
	Node              string       `json:"node"`
	ProductName       string       `json:"product_name"`
	ProductVersion    string       `json:"product_version"`
	RabbitMQVersion   string       `json:"rabbitmq_version"`
	ManagementVersion string       `json:"management_version"`
	DefaultQueueType  string       `json:"default_queue_type"`
	ExchangeTypes     []Feature    `json:"exchange_types"`
	ObjectTotals      ObjectTotals `json:"object_totals"`
	QueueTotals       QueueTotals  `json:"queue_totals"`
	MessageStats      MessageStats `json:"message_stats"`
	Churn             Churn        `json:"churn_rates"`
	Listeners         []Listener   `json:"listeners,omitempty"`

	// The rest is there only because clients insist.

	ErlangVersion     string `json:"erlang_version"`
	ErlangFullVersion string `json:"erlang_full_version"`
	RatesMode         string `json:"rates_mode"`
	DisableStats      bool   `json:"disable_stats"`
	StatisticsQueue   int    `json:"statistics_db_event_queue"`
}

// Feature is an exchange type or a login mechanism.
type Feature struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Enabled     bool   `json:"enabled"`
}

// ObjectTotals counts things across the nodes that answered.
type ObjectTotals struct {
	Connections int `json:"connections"`
	Channels    int `json:"channels"`
	Consumers   int `json:"consumers"`
	Exchanges   int `json:"exchanges"`
	Queues      int `json:"queues"`
}

// Listener is an open port. Protocol is "amqp", "amqp/ssl", "http", "https", "http/prometheus" or "clustering".
type Listener struct {
	Node      string `json:"node"`
	Protocol  string `json:"protocol"`
	IPAddress string `json:"ip_address"`
	Port      int    `json:"port"`
}

// Node is an element of GET /api/nodes.
type Node struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Running bool   `json:"running"`
	// State is "running", "joining", "suspect", "unreachable" (from the node
	// that answers) or "lost".
	State string `json:"state"`
	// Role is "leader", "voter" or "learner".
	Role           string `json:"role"`
	ClusterAddress string `json:"cluster_address"`
	Zone           string `json:"zone,omitempty"`
	// Queues counts those that it owns, and Copies those that it stores, owned or not.
	Queues       int  `json:"queues"`
	Copies       int  `json:"copies"`
	Witness      bool `json:"witness"`
	BeingDrained bool `json:"being_drained"`
	// HoldsFor counts the queues that it has last said it holds publishes for.
	HoldsFor int `json:"holds_for_queues"`
	// DrainObstacle says what keeps a drain from finishing, such as "'n3' is lost".
	DrainObstacle string `json:"drain_obstacle,omitempty"`

	// Process and Connections come from the node itself, and are zero if it did not answer.
	Process
	Connections int `json:"connections"`

	// The rest is there only because clients insist.

	RabbitMQVersion string    `json:"rabbitmq_version"`
	RatesMode       string    `json:"rates_mode"`
	RunQueue        int       `json:"run_queue"`
	ProcessLimit    int       `json:"proc_total"`
	Partitions      []string  `json:"partitions"`
	Plugins         []string  `json:"enabled_plugins"`
	Applications    []Feature `json:"applications"`
	ExchangeTypes   []Feature `json:"exchange_types"`
}

// Holding reports whether the node may have publishes that have yet to reach their queues.
func (n Node) Holding() bool { return n.HoldsFor+n.HeldMessages+n.Unanswered > 0 }

// CompareNodes puts n2 before n10.
func CompareNodes(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(cmp.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

// Process is what only a node knows of itself.
type Process struct {
	// HeldMessages wait on this node's disk for their queues. Unanswered ones are on their way to them.
	HeldMessages int   `json:"messages_held"`
	HeldBytes    int64 `json:"held_bytes"`
	Unanswered   int   `json:"publishes_unanswered"`

	Version       string    `json:"version"`
	OSPid         string    `json:"os_pid"`
	UptimeMillis  int64     `json:"uptime"`
	Processors    int       `json:"processors"`
	Goroutines    int       `json:"proc_used"`
	Files         int       `json:"fd_used"`
	FileLimit     int64     `json:"fd_total"`
	Memory        int64     `json:"mem_used"`
	MemoryLimit   int64     `json:"mem_limit"`
	MemoryAlarm   bool      `json:"mem_alarm"`
	DiskFree      int64     `json:"disk_free"`
	DiskFreeLimit int64     `json:"disk_free_limit"`
	DiskFreeAlarm bool      `json:"disk_free_alarm"`
	Mechanisms    []Feature `json:"auth_mechanisms,omitempty"`
}

// Error is the body of a refusal.
type Error struct {
	Error  string `json:"error"`
	Reason string `json:"reason"`
}
