package definitions

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/auth"
	"github.com/warrenmq/warren/internal/base/pattern"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

const (
	// maxValueSize bounds a table, a parameter's value, and the description and tags of one thing.
	maxValueSize = 128 << 10
	// invalid is how RabbitMQ begins to refuse a policy or a limit.
	invalid = "Validation failed"
)

// Unsupported is something that RabbitMQ would take and Warren cannot honour.
type Unsupported string

func (u Unsupported) Error() string { return string(u) }

// CheckName refuses what AMQP could not name.
func CheckName(what, name string) error {
	if name == "" {
		return fmt.Errorf("%s is missing or empty", what)
	}
	return CheckLength(what, name)
}

// CheckLength is CheckName for a text that may be empty.
func CheckLength(what, text string) error {
	if len(text) > math.MaxUint8 {
		return fmt.Errorf("%s is longer than %d bytes", what, math.MaxUint8)
	}
	return nil
}

func checkSize(what string, size int) error {
	if size > maxValueSize {
		return fmt.Errorf("%s: %d bytes are more than the limit of %d", what, size, maxValueSize)
	}
	return nil
}

// ReadUser hashes a new password, which is slow.
func ReadUser(d *schema.User, hashing auth.Algorithm) (*catalog.User, error) {
	user := &catalog.User{Name: d.Name, Tags: Each(d.Tags, func(tag string) catalog.Tag { return catalog.Tag(tag) })}
	hash, err := base64.StdEncoding.DecodeString(d.Hash)
	algorithm := cmp.Or(auth.Algorithms[strings.ToLower(strings.ReplaceAll(d.Algorithm, "-", ""))], auth.Algorithm(d.Algorithm))
	switch user.Password = (auth.Password{Algorithm: cmp.Or(algorithm, auth.SHA256), Hash: hash}); {
	case err != nil:
		return nil, errors.New("password_hash is not valid base64")
	case d.Password != "" && d.Hash != "":
		return nil, errors.New("both a password and a password_hash are given")
	}
	if err := cmp.Or(CheckName("the user's name", d.Name), checkSize("tags", len(strings.Join(d.Tags, ","))), user.Password.Validate()); err != nil {
		return nil, err
	}
	if d.Password != "" {
		user.Password = auth.NewPassword(hashing, d.Name, d.Password)
	}
	return user, nil
}

// ReadVhost takes each field from the top or else from the metadata. With an Unsupported it also returns the rest.
func ReadVhost(d *schema.Vhost) (*catalog.VhostRecord, error) {
	record := &catalog.VhostRecord{Name: d.Name, Description: cmp.Or(d.Description, d.Metadata.Description), Tags: d.Tags, Protected: bool(d.Protected || d.Metadata.Protected)}
	if len(d.Tags) == 0 {
		record.Tags = d.Metadata.Tags
	}
	if err := cmp.Or(CheckName("the vhost's name", d.Name), checkSize("description and tags", len(record.Description+strings.Join(record.Tags, ",")))); err != nil {
		return nil, err
	}
	switch kind := catalog.QueueType(cmp.Or(d.DefaultQueueType, d.OldQueueType, d.Metadata.DefaultQueueType)); kind {
	case catalog.Classic, catalog.Quorum, catalog.Stream:
		record.DefaultQueueType = kind
	case "", "undefined":
	default:
		return nil, fmt.Errorf("unknown default_queue_type '%s'; use classic, quorum or stream", kind)
	}
	if d.Tracing {
		return record, Unsupported("Warren has no message tracing")
	}
	return record, nil
}

// ReadLimit is about a user or else a vhost. A nil value clears the limit.
func ReadLimit(user, vhost, name string, value *int) (*catalog.SetLimit, error) {
	known := []catalog.Limit{catalog.MaxConnections, catalog.MaxQueues}
	if user != "" {
		known[1] = catalog.MaxChannels
	}
	if !slices.Contains(known, catalog.Limit(name)) {
		return nil, fmt.Errorf("%s: unknown limit '%s'; use %s or %s", invalid, name, known[0], known[1])
	}
	return &catalog.SetLimit{User: user, Vhost: vhost, Limit: catalog.Limit(name), Value: value}, nil
}

// LimitCommands set the limits that come with a user or else a vhost, and leave its others alone.
func LimitCommands(user, vhost string, fields schema.Fields) (commands []catalog.Command, err error) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		number, _ := fields[name].(json.Number)
		value, whole := schema.Whole(string(number))
		if !whole {
			return nil, fmt.Errorf("the limit '%s' is not an integer", name)
		}
		limit, err := ReadLimit(user, vhost, name, new(int(value)))
		if err != nil {
			return nil, err
		}
		commands = append(commands, catalog.Command{SetLimit: limit})
	}
	return commands, nil
}

func compile(key string, source *string) (pattern.Pattern, error) {
	if source == nil {
		return pattern.Pattern{}, fmt.Errorf("'%s' is missing", key)
	}
	return pattern.Compile(*source)
}

// ReadPermission compiles a permission.
func ReadPermission(d *schema.Permission) (*catalog.Permission, error) {
	configure, configureErr := compile("configure", d.Configure)
	write, writeErr := compile("write", d.Write)
	read, readErr := compile("read", d.Read)
	return &catalog.Permission{Access: catalog.Access{User: d.User, Vhost: d.Vhost}, Configure: configure, Write: write, Read: read}, cmp.Or(configureErr, writeErr, readErr)
}

// ReadTopicPermission checks a topic permission.
func ReadTopicPermission(d *schema.TopicPermission) (*catalog.TopicPermission, error) {
	if d.Exchange == nil || d.Write == nil || d.Read == nil {
		return nil, errors.New("'exchange', 'write' or 'read' is missing")
	}
	p := &catalog.TopicPermission{Access: catalog.Access{User: d.User, Vhost: d.Vhost}, Exchange: *d.Exchange, Write: *d.Write, Read: *d.Read}
	_, writeErr := topology.TopicPattern(p.Write, p.Access)
	_, readErr := topology.TopicPattern(p.Read, p.Access)
	return p, cmp.Or(writeErr, readErr, CheckLength("the exchange's name", p.Exchange))
}

var targets = []catalog.Target{catalog.ToAll, catalog.ToQueues, catalog.ToClassicQueues, catalog.ToQuorumQueues, catalog.ToStreams, catalog.ToExchanges}

// ReadPolicy checks a policy.
func ReadPolicy(d *schema.Policy, operator bool) (*catalog.Policy, error) {
	policy := &catalog.Policy{
		PolicyName: catalog.PolicyName{Vhost: d.Vhost, Name: d.Name, Operator: operator},
		ApplyTo:    catalog.Target(cmp.Or(d.ApplyTo, string(catalog.ToAll))), Priority: int(d.Priority),
	}
	var patternErr, tableErr error
	policy.Pattern, patternErr = compile("pattern", d.Pattern)
	policy.Definition, tableErr = Settings(d.Definition, "")
	err := cmp.Or(CheckName("the policy's name", d.Name), patternErr, tableErr)
	switch fault := topology.CheckPolicy(policy.Definition, operator); {
	case err != nil:
	case len(policy.Definition) == 0:
		err = errors.New("the definition is missing or empty")
	case !slices.Contains(targets, policy.ApplyTo):
		err = fmt.Errorf("apply-to '%s' is not one of %v", policy.ApplyTo, targets)
	case topology.AimsAtDelays(*d.Pattern):
		err = topology.ErrDelayPolicy
	case fault != nil:
		err = fmt.Errorf("'%s': %s", fault.Name, cmp.Or(fault.Reason, "it is not a string"))
	default:
		return policy, nil
	}
	return nil, fmt.Errorf("%s: %w", invalid, err)
}

// ReadGlobalParameter checks a global parameter.
func ReadGlobalParameter(d *schema.Parameter) (*catalog.Parameter, error) {
	var name string
	switch err := cmp.Or(CheckName("the parameter's name", d.Name), checkSize("the value", len(d.Value))); {
	case err != nil:
		return nil, err
	case d.Value == nil:
		return nil, errors.New("'value' is missing")
	case d.Name == catalog.ClusterNameParameter && (json.Unmarshal(d.Value, &name) != nil || CheckName("", name) != nil):
		return nil, fmt.Errorf("the cluster's name must be a string of 1 to %d bytes", math.MaxUint8)
	}
	return &catalog.Parameter{Name: d.Name, Value: d.Value}, nil
}
