package schema

// Connection is an element of GET /api/connections.
type Connection struct {
	Name      string `json:"name"`
	GivenName string `json:"user_provided_name,omitempty"`
	// Container is the id that an AMQP 1.0 client gives itself.
	Container string `json:"container_id,omitempty"`
	Node      string `json:"node"`
	User      string `json:"user"`
	Vhost     string `json:"vhost"`
	// State is "running" or "blocked".
	State     string `json:"state"`
	Type      string `json:"type"`
	Protocol  string `json:"protocol"`
	Mechanism string `json:"auth_mechanism"`
	Host      string `json:"host"`
	Port      int    `json:"port"`
	PeerHost  string `json:"peer_host"`
	PeerPort  int    `json:"peer_port"`
	// ConnectedAt is in Unix milliseconds.
	ConnectedAt      int64          `json:"connected_at"`
	Heartbeat        int            `json:"timeout"`
	FrameMax         int            `json:"frame_max"`
	ChannelMax       int            `json:"channel_max"`
	Channels         int            `json:"channels"`
	ClientProperties map[string]any `json:"client_properties"`

	Received        uint64 `json:"recv_oct"`
	ReceivedDetails Rate   `json:"recv_oct_details"`
	Sent            uint64 `json:"send_oct"`
	SentDetails     Rate   `json:"send_oct_details"`
	SendPending     int    `json:"send_pend"`

	TLS            bool   `json:"ssl"`
	TLSProtocol    string `json:"ssl_protocol,omitempty"`
	TLSCipher      string `json:"ssl_cipher,omitempty"`
	TLSHash        string `json:"ssl_hash,omitempty"`
	TLSKeyExchange string `json:"ssl_key_exchange,omitempty"`
	PeerValidity   string `json:"peer_cert_validity,omitempty"`
	PeerSubject    string `json:"peer_cert_subject,omitempty"`
	PeerIssuer     string `json:"peer_cert_issuer,omitempty"`
}

// ConnectionDetails name a channel's connection.
type ConnectionDetails struct {
	Name     string `json:"name"`
	PeerHost string `json:"peer_host"`
	PeerPort int    `json:"peer_port"`
}

// Channel is an element of GET /api/channels.
type Channel struct {
	Name            string            `json:"name"`
	Number          int               `json:"number"`
	Node            string            `json:"node"`
	User            string            `json:"user"`
	Vhost           string            `json:"vhost"`
	State           string            `json:"state"`
	Connection      ConnectionDetails `json:"connection_details"`
	Confirm         bool              `json:"confirm"`
	Transactional   bool              `json:"transactional"`
	Consumers       int               `json:"consumer_count"`
	Prefetch        int64             `json:"prefetch_count"`
	GlobalPrefetch  int64             `json:"global_prefetch_count"`
	Unacknowledged  int               `json:"messages_unacknowledged"`
	Unconfirmed     int               `json:"messages_unconfirmed"`
	Uncommitted     int               `json:"messages_uncommitted"`
	AcksUncommitted int               `json:"acks_uncommitted"`
	Stats           MessageStats      `json:"message_stats"`
	// ConsumerDetails is given only for one channel.
	ConsumerDetails []Consumer `json:"consumer_details,omitzero"`
}

// ChannelDetails name a consumer's channel.
type ChannelDetails struct {
	Name           string `json:"name"`
	Number         int    `json:"number"`
	ConnectionName string `json:"connection_name"`
	Node           string `json:"node"`
	User           string `json:"user"`
	PeerHost       string `json:"peer_host"`
	PeerPort       int    `json:"peer_port"`
}

// QueueName names a queue or, with a Part, one of its parts.
type QueueName struct {
	Name  string `json:"name"`
	Vhost string `json:"vhost"`
	Part  int    `json:"part,omitempty"`
}

// Consumer is an element of GET /api/consumers.
type Consumer struct {
	// ActiveParts are those of a partitioned queue for which it is the single active consumer.
	ActiveParts []int          `json:"active_parts,omitempty"`
	Tag         string         `json:"consumer_tag"`
	Queue       QueueName      `json:"queue"`
	Channel     ChannelDetails `json:"channel_details"`
	AckRequired bool           `json:"ack_required"`
	Exclusive   bool           `json:"exclusive"`
	Prefetch    int64          `json:"prefetch_count"`
	Arguments   map[string]any `json:"arguments"`
	// Timeout is in milliseconds, or 0 for never.
	Timeout int64 `json:"consumer_timeout"`
	Active  bool  `json:"active"`
	// Activity is "up", "single_active" or "waiting".
	Activity string `json:"activity_status"`
	// Position is left out unless the queue is a stream.
	*Position
}

// Session is an element of GET /api/connections/{name}/sessions, for a connection of AMQP 1.0.
type Session struct {
	Channel        int    `json:"channel_number"`
	HandleMax      uint32 `json:"handle_max"`
	NextIncomingID uint32 `json:"next_incoming_id"`
	IncomingWindow uint32 `json:"incoming_window"`
	NextOutgoingID uint32 `json:"next_outgoing_id"`
	RemoteIncoming uint32 `json:"remote_incoming_window"`
	RemoteOutgoing uint32 `json:"remote_outgoing_window"`
	Unsettled      int    `json:"outgoing_unsettled_deliveries"`
	// The client publishes on the Incoming links, and consumes on the Outgoing ones.
	Incoming []IncomingLink `json:"incoming_links"`
	Outgoing []OutgoingLink `json:"outgoing_links"`
}

// Link is what links have in both directions.
type Link struct {
	Handle        uint32 `json:"handle"`
	Name          string `json:"link_name"`
	DeliveryCount uint32 `json:"delivery_count"`
	Credit        uint32 `json:"credit"`
	// MaxMessageSize is a number, or "unlimited".
	MaxMessageSize any `json:"max_message_size"`
}

// IncomingLink has no Address if each message names its own.
type IncomingLink struct {
	Link
	Address     *string `json:"target_address"`
	SettleMode  string  `json:"snd_settle_mode"`
	Unconfirmed int     `json:"unconfirmed_messages"`
}

// OutgoingLink is a consumer.
type OutgoingLink struct {
	Link
	Address *string      `json:"source_address"`
	Queue   string       `json:"queue_name"`
	Settled bool         `json:"send_settled"`
	Filters []LinkFilter `json:"filter"`
}

// LinkFilter is one of those with which a link reads a stream.
type LinkFilter struct {
	Name       string `json:"name"`
	Descriptor any    `json:"descriptor"`
	Value      any    `json:"value"`
}
