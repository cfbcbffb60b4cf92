package schema

// Queue answers GET /api/queues/VHOST/NAME and is an element of the lists.
type Queue struct {
	Name       string         `json:"name"`
	Vhost      string         `json:"vhost"`
	Type       string         `json:"type"`
	Durable    bool           `json:"durable"`
	AutoDelete bool           `json:"auto_delete"`
	Exclusive  bool           `json:"exclusive"`
	Arguments  map[string]any `json:"arguments,omitzero"`
	// The counts of a queue that is down are zero, unless it alone is asked about and an in-sync copy can tell.
	State   string   `json:"state"`
	Node    string   `json:"node"`
	Leader  string   `json:"leader"`
	Members []string `json:"members"`
	Online  []string `json:"online"`
	// ReplicationFactor, MinCopies and Copies are left out for a queue with one copy.
	ReplicationFactor int    `json:"replication_factor,omitempty"`
	MinCopies         int    `json:"min_copies,omitempty"`
	Copies            []Copy `json:"copies,omitempty"`
	Moves             []Move `json:"moves,omitempty"`
	// Damaged counts the messages that cannot be read, and wait for another copy or for the device. They are in no other count.
	Damaged int `json:"messages_damaged,omitempty"`
	// Awaited has the nodes whose copies may have confirmed messages that the queue lacks.
	Awaited []string `json:"awaited_copies,omitempty"`
	// Held counts the publishes that wait for the queue on the Holders that answered, each once. They are in no other count.
	Held    int      `json:"messages_held"`
	Holders []Holder `json:"holders,omitempty"`
	// AbsentHolders have said that they hold some too, and did not answer.
	AbsentHolders []string `json:"absent_holders,omitempty"`
	// StoredBytes is about what one copy of the messages takes.
	StoredBytes int64 `json:"stored_bytes"`

	// StreamOffsets are left out unless it is a stream, and running.
	*StreamOffsets

	Policy          string         `json:"policy,omitempty"`
	OperatorPolicy  string         `json:"operator_policy,omitempty"`
	EffectivePolicy map[string]any `json:"effective_policy_definition,omitzero"`
	// DeliveryLimit is a number or "unlimited". It is left out for a classic queue that has none.
	DeliveryLimit any `json:"delivery_limit,omitempty"`

	Depth
	Trends
	Consumers int        `json:"consumers"`
	Stats     QueueStats `json:"message_stats"`
	// IdleSince is left out while messages pass, and if none has since the nodes started.
	IdleSince string `json:"idle_since,omitempty"`
	// PublishFailed counts the publishes that this queue did not take.
	PublishFailed uint64 `json:"publish_failed"`

	// Parts are left out unless the queue is partitioned. Its counts are then their sums, and its Node is the first one's.
	Parts []Queue `json:"parts,omitempty"`
	// Only those have a Part, which counts from 1, and they have no arguments or policies. One that Waits delivers nothing yet.
	Part  int  `json:"part,omitempty"`
	Waits bool `json:"waits,omitempty"`

	// The rest is given only for one queue.

	ConsumerDetails   []Consumer `json:"consumer_details,omitzero"`
	ExclusiveConsumer string     `json:"exclusive_consumer_tag,omitempty"`
	ActiveConsumer    string     `json:"single_active_consumer_tag,omitempty"`
}

// EachPart lists the parts of some queues. One that is not partitioned is its own only part.
func EachPart(queues ...Queue) (parts []Queue) {
	for _, queue := range queues {
		if parts = append(parts, queue.Parts...); len(queue.Parts) == 0 {
			parts = append(parts, queue)
		}
	}
	return parts
}

// Holder is a node that holds publishes for a queue. Another may hold copies of the same.
type Holder struct {
	Node     string `json:"node"`
	Messages int    `json:"messages"`
	Bytes    int64  `json:"bytes"`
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
	// Part is needed for a partitioned queue.
	Part int `json:"part,omitempty"`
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

// The states of a Queue.
const (
	QueueRunning = "running"
	// QueueDown has an owner that is lost or did not answer.
	QueueDown = "down"
	// QueuePartial is partitioned, and some of its parts are down or stalled. The counts leave out those that are down.
	QueuePartial = "partial"
	// QueueStalled waits for a copy that cannot be dropped without a majority. The word is RabbitMQ's.
	QueueStalled = "minority"
)
