package schema

import "time"

// These documents are Warren's own, under /api/warren/.

// MoveTo is the body of POST /api/warren/queues/VHOST/NAME/move.
type MoveTo struct {
	Node string `json:"node"`
	// Part is needed for a partitioned queue.
	Part int `json:"part,omitempty"`
}

// Move takes a copy of a queue from one node to another. Without From, only the owner changes.
type Move struct {
	QueueName
	From string `json:"from,omitempty"`
	To   string `json:"to"`
	// Owner says that To is to own the queue.
	Owner bool `json:"owner"`
	// State is "planned" in a dry run, and otherwise "waiting", "moving" or, while the queue is, "down".
	State string `json:"state"`
	// Bytes are those to copy, of which Copied have been.
	Bytes  int64 `json:"bytes"`
	Copied int64 `json:"copied"`
}

// Rebalance is the body of POST /api/warren/rebalance, which answers with a list of Move.
type Rebalance struct {
	DryRun bool `json:"dry_run"`
}

// Forget is the body of POST /api/warren/nodes/NAME/forget.
type Forget struct {
	AcceptLoss bool `json:"accept_loss"`
}

// Forgotten answers Forget.
type Forgotten struct {
	// Lost are the queues whose confirmed messages no other running node was known to have.
	Lost []QueueName `json:"lost"`
	// HeldFor are those whose held publishes have gone with the node, unless another holds them too.
	HeldFor []QueueName `json:"held_for"`
	// BelowMinimum are the queues that take no publishes, since fewer nodes run than their x-min-copies.
	BelowMinimum []QueueName `json:"below_minimum"`
	// Voters is how many the cluster is left with, once the running learners have got their votes.
	Voters int `json:"voters"`
}

// Page is a part of a list.
type Page[T any] struct {
	Items         []T `json:"items"`
	Page          int `json:"page"`
	PageSize      int `json:"page_size"`
	PageCount     int `json:"page_count"`
	ItemCount     int `json:"item_count"`
	FilteredCount int `json:"filtered_count"`
	TotalCount    int `json:"total_count"`
}

// Count is the body of POST /api/warren/queues/VHOST/NAME/peek, which answers with a list of Message, and of …/send-back.
type Count struct {
	Count int `json:"count"`
}

// Peek is the body of POST /api/warren/queues/VHOST/NAME/peek.
type Peek struct {
	Count int `json:"count"`
	// From is where to begin in a stream, as in `warren consume --from`.
	From string `json:"from,omitempty"`
}

// Message is one that is got or peeked at.
type Message struct {
	Size        int    `json:"payload_bytes"`
	Redelivered bool   `json:"redelivered"`
	Exchange    string `json:"exchange"`
	Key         string `json:"routing_key"`
	Remaining   uint32 `json:"message_count"`
	Properties  any    `json:"properties"`
	Payload     string `json:"payload"`
	Encoding    string `json:"payload_encoding"`
	// Offset and Appended are given for a stream's message.
	Offset   *uint64   `json:"offset,omitempty"`
	Appended time.Time `json:"appended_at,omitzero"`
}

// SentBack answers POST /api/warren/queues/VHOST/NAME/send-back.
type SentBack struct {
	Sent int `json:"sent"`
	// Left counts the messages that stay, by the reason.
	Left map[string]int `json:"left"`
}

// Trial is the body of POST /api/warren/exchanges/VHOST/NAME/route, which answers with a list of QueueName.
type Trial struct {
	Key     string `json:"routing_key"`
	Headers Fields `json:"headers"`
}
