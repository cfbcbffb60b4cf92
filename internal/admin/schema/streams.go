package schema

// StreamOffsets say which messages a stream has: those from First up to, and without, Next.
type StreamOffsets struct {
	First uint64 `json:"first_offset"`
	Next  uint64 `json:"next_offset"`
}

// Position is a consumer's place in its stream.
type Position struct {
	// Offset is that of the last message that it has been sent or has passed over, or 0 if there is none.
	Offset uint64 `json:"offset"`
	// Lag counts the stream's messages after that. It is left out while the stream is down.
	Lag *uint64 `json:"offset_lag,omitempty"`
}

// StreamConnection names the connection of a StreamConsumer or a StreamPublisher.
type StreamConnection struct {
	ConnectionDetails
	Node string `json:"node"`
	User string `json:"user"`
}

// StreamConsumer is an element of GET /api/stream/consumers.
type StreamConsumer struct {
	Queue      QueueName        `json:"queue"`
	Connection StreamConnection `json:"connection_details"`
	ID         int              `json:"subscription_id"`
	Position
	Credits    int            `json:"credits"`
	Consumed   uint64         `json:"consumed"`
	Active     bool           `json:"active"`
	Activity   string         `json:"activity_status"`
	Properties map[string]any `json:"properties"`
}

// StreamPublisher is an element of GET /api/stream/publishers. Its counts are of messages.
type StreamPublisher struct {
	Queue      QueueName        `json:"queue"`
	Connection StreamConnection `json:"connection_details"`
	ID         int              `json:"publisher_id"`
	Reference  string           `json:"reference"`
	Published  uint64           `json:"published"`
	Confirmed  uint64           `json:"confirmed"`
	Errored    uint64           `json:"errored"`
}

// Tracking answers GET /api/stream/VHOST/NAME/tracking: readers' stored offsets, and producers' highest publishing ids.
type Tracking struct {
	Offsets map[string]uint64 `json:"offsets,omitzero"`
	Writers map[string]uint64 `json:"writers,omitzero"`
}

// SuperStream is the body of PUT /api/stream/super-streams/VHOST/NAME. It has a number of partitions, or their keys between commas.
type SuperStream struct {
	Partitions  *Number `json:"partitions"`
	BindingKeys *string `json:"binding-keys"`
	Arguments   Fields  `json:"arguments"`
}
