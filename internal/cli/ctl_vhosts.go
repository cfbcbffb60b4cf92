package cli

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/pflag"
)

func vhostVerbs() []verb {
	return []verb{{
		usage: "add_vhost VHOST", summary: "Create a virtual host, unless it exists",
		banner: `Adding vhost "$1" ...`, run: addVhost,
		flags: func(flags *pflag.FlagSet) {
			flags.String("description", "", "what the vhost is for")
			flags.String("tags", "", "its tags, separated by commas")
			flags.String("default-queue-type", "", "the `TYPE` of queues that name none, such as quorum")
		},
	}, {
		usage: "delete_vhost VHOST", summary: "Delete a virtual host and all that is in it",
		banner: `Deleting vhost "$1" ...`, missing: `no vhost "$1"`, run: deleting("/api/vhosts/$1"),
	}, listing{
		path: "/api/vhosts", defaults: "name",
		others: "cluster_state default_queue_type description metadata protected_from_deletion tags tracing",
	}.selectable(verb{usage: "list_vhosts", summary: "List virtual hosts", banner: "Listing vhosts ..."})}
}

func addVhost(c *invocation) error {
	settings := object{"description": c.flag("description"), "tags": splitList(c.flag("tags"))}
	if queueType := c.flag("default-queue-type"); queueType != "" {
		settings["default_queue_type"] = queueType
	}
	_, err := c.create("/api/vhosts/$1", settings)
	return err
}

func policyVerbs() []verb {
	var verbs []verb
	// Each kind has its own wording in rabbitmqctl's banners.
	for _, kind := range []struct{ prefix, path, noun, setting, listing string }{
		{"", "/api/policies/$vhost", "policy", "policy", "policies"},
		{"operator_", "/api/operator-policies/$vhost", "operator policy", "operator policy override", "operator policy overrides"},
	} {
		verbs = append(verbs, verb{
			usage: "set_" + kind.prefix + "policy NAME PATTERN DEFINITION", summary: "Create or replace the named " + kind.noun,
			banner: "Setting " + kind.setting + ` "$1" for pattern "$2" to "$3" with priority "$priority" for vhost "$vhost" ...`,
			scope:  inVhost,
			flags: func(flags *pflag.FlagSet) {
				flags.Int("priority", 0, "of the policies that match, the highest applies")
				flags.String("apply-to", "all", "the `KIND` of object to match: queues, classic_queues, quorum_queues, exchanges or all")
			},
			run: func(c *invocation) error {
				definition, err := parseDefinition(c.args[2])
				if err != nil {
					return err
				}
				return c.put(kind.path+"/$1", object{
					"pattern": c.args[1], "definition": definition, "priority": c.number("priority"), "apply-to": c.flag("apply-to"),
				})
			},
		}, verb{
			usage: "clear_" + kind.prefix + "policy NAME", summary: "Delete the named " + kind.noun,
			banner: "Clearing " + kind.noun + ` "$1" on vhost "$vhost" ...`, scope: inVhost,
			missing: "no " + kind.noun + ` "$1" in vhost "$vhost"`, run: deleting(kind.path + "/$1"),
		}, verb{
			usage: "list_" + kind.prefix + "policies", summary: "List a vhost's " + kind.listing,
			banner: "Listing " + kind.listing + ` for vhost "$vhost" ...`, scope: inVhost,
			run: listing{
				path: kind.path, defaults: "vhost name pattern apply-to definition priority",
				derived: derivations{"definition": jsonField("definition")},
			}.print,
		})
	}
	return verbs
}

func parseDefinition(text string) (map[string]json.RawMessage, error) {
	var definition map[string]json.RawMessage
	err := json.Unmarshal([]byte(text), &definition)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("the definition is not valid JSON: %w", syntax)
	}
	if definition == nil {
		return nil, errors.New(`the definition must be a JSON object, of the form {"name":value}`)
	}
	return definition, err
}
