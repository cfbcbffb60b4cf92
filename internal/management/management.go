// Package management holds the JSON documents of the HTTP API, for the server
// and its clients. Names are RabbitMQ's wherever it has the field.
package management

// Overview answers GET /api/overview.
type Overview struct {
	ClusterName       string       `json:"cluster_name"`
	Node              string       `json:"node"`
	ProductName       string       `json:"product_name"`
	ProductVersion    string       `json:"product_version"`
	RabbitMQVersion   string       `json:"rabbitmq_version"`
	ManagementVersion string       `json:"management_version"`
	ObjectTotals      ObjectTotals `json:"object_totals"`
	QueueTotals       Depth        `json:"queue_totals"`
	MessageStats      MessageStats `json:"message_stats"`
	Listeners         []Listener   `json:"listeners"`
}

// ObjectTotals counts things across the nodes that answered.
type ObjectTotals struct {
	Connections int `json:"connections"`
	Channels    int `json:"channels"`
	Consumers   int `json:"consumers"`
	Exchanges   int `json:"exchanges"`
	Queues      int `json:"queues"`
}

// Depth counts the messages that are held.
type Depth struct {
	Messages       uint64 `json:"messages"`
	Ready          uint64 `json:"messages_ready"`
	Unacknowledged uint64 `json:"messages_unacknowledged"`
}

// Add counts more messages.
func (d *Depth) Add(ready, unacknowledged int) {
	d.Ready += uint64(ready)
	d.Unacknowledged += uint64(unacknowledged)
	d.Messages = d.Ready + d.Unacknowledged
}

// MessageStats counts messages since the nodes that answered were started.
type MessageStats struct {
	Publish          uint64 `json:"publish"`
	Confirm          uint64 `json:"confirm"`
	DeliverGet       uint64 `json:"deliver_get"`
	Ack              uint64 `json:"ack"`
	ReturnUnroutable uint64 `json:"return_unroutable"`
	DropUnroutable   uint64 `json:"drop_unroutable"`
	// PublishFailed counts publishes that a queue they matched did not take,
	// with or without confirms.
	PublishFailed uint64 `json:"publish_failed"`
}

// Add counts another node's messages.
func (s *MessageStats) Add(other MessageStats) {
	s.Publish += other.Publish
	s.Confirm += other.Confirm
	s.DeliverGet += other.DeliverGet
	s.Ack += other.Ack
	s.ReturnUnroutable += other.ReturnUnroutable
	s.DropUnroutable += other.DropUnroutable
	s.PublishFailed += other.PublishFailed
}

// Listener is an open port. Protocol is "amqp", "http" or "clustering".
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
	Queues         int    `json:"queues"`
	Witness        bool   `json:"witness"`

	// The rest comes from the node itself and is zero if it did not answer.

	Version       string `json:"version"`
	OSPid         string `json:"os_pid"`
	UptimeMillis  int64  `json:"uptime"`
	Connections   int    `json:"connections"`
	DiskFree      int64  `json:"disk_free"`
	DiskFreeLimit int64  `json:"disk_free_limit"`
	DiskFreeAlarm bool   `json:"disk_free_alarm"`
}

// Queue answers GET /api/queues/VHOST/NAME and is an element of the lists.
type Queue struct {
	Name       string         `json:"name"`
	Vhost      string         `json:"vhost"`
	Type       string         `json:"type"`
	Durable    bool           `json:"durable"`
	AutoDelete bool           `json:"auto_delete"`
	Exclusive  bool           `json:"exclusive"`
	Arguments  map[string]any `json:"arguments"`
	// State is "running", or "down" if the owner is lost or did not answer.
	// The counts of a queue that is down are unknown and given as zero.
	State   string   `json:"state"`
	Node    string   `json:"node"`
	Members []string `json:"members"`
	Online  []string `json:"online"`
	// ReplicationFactor, MinCopies and Copies are left out for a queue with one copy.
	ReplicationFactor int    `json:"replication_factor,omitempty"`
	MinCopies         int    `json:"min_copies,omitempty"`
	Copies            []Copy `json:"copies,omitempty"`
	Depth
	Consumers int `json:"consumers"`
	// PublishFailed counts the publishes that this queue did not take.
	PublishFailed uint64 `json:"publish_failed"`
}

// Copy is one of a replicated queue's members.
type Copy struct {
	Node string `json:"node"`
	// State is "owner", "in-sync", "repairing", "waiting" (for its repair, or
	// for an owner) or "unreachable".
	State  string `json:"state"`
	InSync bool   `json:"in_sync"`
	// Lag is the number of messages that it lacks, where that is known.
	Lag *int `json:"lag,omitempty"`
	// RepairPercent is set while it is repairing.
	RepairPercent *int `json:"repair_percent,omitempty"`
}

// Promote is the body of POST /api/warren/queues/VHOST/NAME/promote.
type Promote struct {
	AcceptLoss bool `json:"accept_loss"`
}

// Promotion answers Promote. Without AcceptLoss it says what would happen.
type Promotion struct {
	Promoted bool   `json:"promoted"`
	Node     string `json:"node"`
	Messages int    `json:"messages"`
	// Abandoned are the nodes that hold every confirmed message, and cannot be reached.
	Abandoned []string `json:"abandoned"`
	// Loss says in words what may be lost.
	Loss string `json:"loss"`
}

// Error is the body of a refusal.
type Error struct {
	Error  string `json:"error"`
	Reason string `json:"reason"`
}
