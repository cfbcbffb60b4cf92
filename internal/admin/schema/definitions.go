package schema

import "encoding/json"

// These documents are read as well as written, by their own routes and in a definitions file.

// Definitions answers GET /api/definitions. Those of one vhost lack the lists that belong to the cluster.
type Definitions struct {
	RabbitVersion   string `json:"rabbit_version"`
	RabbitMQVersion string `json:"rabbitmq_version"`
	ProductName     string `json:"product_name"`
	ProductVersion  string `json:"product_version"`
	Format          string `json:"rabbitmq_definition_format"`
	Cluster         string `json:"original_cluster_name,omitempty"`
	Vhost           string `json:"original_vhost_name,omitempty"`

	Users            []User            `json:"users,omitzero"`
	Vhosts           []Vhost           `json:"vhosts,omitzero"`
	Permissions      []Permission      `json:"permissions,omitzero"`
	TopicPermissions []TopicPermission `json:"topic_permissions,omitzero"`
	GlobalParameters []Parameter       `json:"global_parameters,omitzero"`
	Parameters       []Parameter       `json:"parameters"`
	Policies         []Policy          `json:"policies"`
	Queues           []QueueDefinition `json:"queues"`
	Exchanges        []Exchange        `json:"exchanges"`
	Bindings         []Binding         `json:"bindings"`
}

// User has a Password only on its way in.
type User struct {
	Name      string `json:"name"`
	Password  string `json:"password,omitempty"`
	Hash      string `json:"password_hash"`
	Algorithm string `json:"hashing_algorithm"`
	Tags      Tags   `json:"tags"`
	Limits    Fields `json:"limits"`
}

// VhostMetadata stands both in a Vhost and under its "metadata".
type VhostMetadata struct {
	Description      string `json:"description"`
	Tags             Tags   `json:"tags"`
	DefaultQueueType string `json:"default_queue_type,omitempty"`
	Protected        Flag   `json:"protected_from_deletion"`
}

// Vhost is a vhost's definition.
type Vhost struct {
	Name string `json:"name"`
	VhostMetadata
	Metadata VhostMetadata `json:"metadata"`
	Tracing  Flag          `json:"tracing"`
	Limits   Fields        `json:"limits,omitempty"`
	// OldQueueType is an older spelling of DefaultQueueType, and is only read.
	OldQueueType string `json:"defaultqueuetype,omitempty"`
}

// VhostStatus is an element of GET /api/vhosts.
type VhostStatus struct {
	Vhost
	QueueTotals
	Stats        MessageStats      `json:"message_stats"`
	ClusterState map[string]string `json:"cluster_state"`
}

// Permission needs all three patterns.
type Permission struct {
	User      string  `json:"user"`
	Vhost     string  `json:"vhost"`
	Configure *string `json:"configure"`
	Write     *string `json:"write"`
	Read      *string `json:"read"`
}

// TopicPermission needs an exchange and both patterns.
type TopicPermission struct {
	User     string  `json:"user"`
	Vhost    string  `json:"vhost"`
	Exchange *string `json:"exchange"`
	Write    *string `json:"write"`
	Read     *string `json:"read"`
}

// Limits are those of a user or of a vhost.
type Limits struct {
	User  string `json:"user,omitempty"`
	Vhost string `json:"vhost,omitempty"`
	Value Fields `json:"value"`
}

// Parameter is global unless it has a Component. A vhost's limits and operator policies travel as parameters.
type Parameter struct {
	Vhost     string          `json:"vhost,omitempty"`
	Component string          `json:"component,omitempty"`
	Name      string          `json:"name"`
	Value     json.RawMessage `json:"value"`
}

// Policy is a policy or an operator policy.
type Policy struct {
	Vhost      string  `json:"vhost,omitempty"`
	Name       string  `json:"name,omitempty"`
	Pattern    *string `json:"pattern"`
	ApplyTo    string  `json:"apply-to"`
	Definition Fields  `json:"definition"`
	Priority   Number  `json:"priority"`
}

// AccessRefused begins the reason of a refusal by a user's permissions. Its first sentence is all that RabbitMQ says.
const AccessRefused = "Access refused. The cause: "

// Effect is a key that a policy would take from some queues or exchanges or, if there is a To, give another value.
type Effect struct {
	// Kind is "queue" or "exchange".
	Kind     string          `json:"kind"`
	Key      string          `json:"key"`
	From     json.RawMessage `json:"from"`
	To       json.RawMessage `json:"to,omitempty"`
	Count    int             `json:"count"`
	Examples []string        `json:"examples"`
}

// QueueDefinition is what is declared of a queue. Type stands for an x-queue-type that Arguments lack.
type QueueDefinition struct {
	Name       string `json:"name"`
	Vhost      string `json:"vhost,omitempty"`
	Type       string `json:"type,omitempty"`
	Durable    Flag   `json:"durable"`
	AutoDelete Flag   `json:"auto_delete"`
	Arguments  Fields `json:"arguments"`
	// Exact is the encoded table, in an export whose Arguments would not give it back.
	Exact []byte `json:"exact_arguments,omitempty"`
}

// Exchange has a Policy and Stats only as an element of GET /api/exchanges.
type Exchange struct {
	Name       string         `json:"name"`
	Vhost      string         `json:"vhost,omitempty"`
	Type       string         `json:"type"`
	Durable    Flag           `json:"durable"`
	AutoDelete Flag           `json:"auto_delete"`
	Internal   Flag           `json:"internal"`
	Arguments  Fields         `json:"arguments"`
	Policy     string         `json:"policy,omitempty"`
	Stats      *ExchangeStats `json:"message_stats,omitempty"`
	// Exact is as in a QueueDefinition.
	Exact []byte `json:"exact_arguments,omitempty"`
}

// Binding has a DestinationType of "queue" or "exchange". PropertiesKey tells it from others between the same two.
type Binding struct {
	Source          string `json:"source"`
	Vhost           string `json:"vhost,omitempty"`
	Destination     string `json:"destination"`
	DestinationType string `json:"destination_type"`
	Key             string `json:"routing_key"`
	Arguments       Fields `json:"arguments"`
	PropertiesKey   string `json:"properties_key,omitempty"`
	// Exact is as in a QueueDefinition.
	Exact []byte `json:"exact_arguments,omitempty"`
}
