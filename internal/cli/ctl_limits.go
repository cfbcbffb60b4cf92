package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

func limitVerbs() []verb {
	const vhostLimits, userLimits = "/api/vhost-limits/$vhost", "/api/user-limits/$1"
	return []verb{{
		usage: "set_vhost_limits DEFINITION", summary: `Replace a vhost's limits, such as {"max-connections":100,"max-queues":500}`,
		banner: `Setting vhost limits to "$1" for vhost "$vhost" ...`, scope: inVhost,
		run: func(c *invocation) error {
			names, err := setLimits(c, vhostLimits, c.args[0], "max-connections", "max-queues")
			if err != nil {
				return err
			}
			return clearLimits(c, vhostLimits, func(name string) bool { return !slices.Contains(names, name) })
		},
	}, {
		usage: "clear_vhost_limits", summary: "Lift a vhost's limits", banner: `Clearing vhost "$vhost" limits ...`, scope: inVhost,
		run: func(c *invocation) error { return clearLimits(c, vhostLimits, func(string) bool { return true }) },
	}, {
		usage: "list_vhost_limits", summary: "Show a vhost's limits", scope: inVhost,
		flags: func(flags *pflag.FlagSet) { flags.Bool("global", false, "list those of all vhosts") },
		run:   func(c *invocation) error { return listLimits(c, "vhost") },
	}, {
		usage: "set_user_limits USER DEFINITION", summary: `Set limits on a user, such as {"max-connections":10,"max-channels":100}`,
		banner: `Setting user limits to "$2" for user "$1" ...`, scope: ofUser,
		run: func(c *invocation) error {
			_, err := setLimits(c, userLimits, c.args[1], "max-connections", "max-channels")
			return err
		},
	}, {
		usage: "clear_user_limits USER LIMIT", summary: "Lift a user's max-connections, max-channels, or all",
		banner: `Clearing "$2" limit for user "$1" ...`, scope: ofUser,
		run: func(c *invocation) error {
			chosen := c.args[1]
			if !slices.Contains([]string{"max-connections", "max-channels", "all"}, chosen) {
				return fmt.Errorf("unknown limit %q; choose max-connections, max-channels or all", chosen)
			}
			if chosen == "all" {
				c.banner = `Clearing all limits for user "$1" ...`
			}
			return clearLimits(c, userLimits, func(name string) bool { return chosen == "all" || name == chosen })
		},
	}, {
		usage: "list_user_limits", summary: "Show a user's limits", missing: `no user "$user"`,
		flags: func(flags *pflag.FlagSet) {
			flags.String("user", "guest", "the user")
			flags.Bool("global", false, "list those of all users")
		},
		run: func(c *invocation) error { return listLimits(c, "user") },
	}}
}

// setLimits returns the names of those that it set.
func setLimits(c *invocation, path, text string, known ...string) ([]string, error) {
	limits, err := parseDefinition(text)
	if err != nil {
		return nil, err
	}
	// The API takes one at a time, so all are checked before the first is sent.
	names := slices.Sorted(maps.Keys(limits))
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("unknown limit %q; choose from %s", name, strings.Join(known, ", "))
		}
		var value *int64
		if json.Unmarshal(limits[name], &value) != nil || value == nil {
			return nil, fmt.Errorf("limit %q must be a whole number", name)
		}
	}
	for _, name := range names {
		if err := c.put(path+"/"+name, object{"value": limits[name]}); err != nil {
			return nil, err
		}
	}
	return names, nil
}

func fetchLimits(c *invocation, path string) (object, error) {
	var holders []object
	err := c.get(path, &holders)
	limits := object{}
	for _, holder := range holders {
		values, _ := holder["value"].(object)
		maps.Copy(limits, values)
	}
	return limits, err
}

func clearLimits(c *invocation, path string, chosen func(name string) bool) error {
	limits, err := fetchLimits(c, path)
	for name := range limits {
		if err == nil && chosen(name) {
			err = c.delete(path + "/" + literalSegment(name))
		}
	}
	return err
}

// listLimits serves both holders, "vhost" and "user", each named by the flag of that name.
func listLimits(c *invocation, holder string) error {
	path := "/api/" + holder + "-limits"
	if c.enabled("global") {
		c.banner = "Listing limits for all " + holder + "s ..."
		return listing{path: path, defaults: holder + " limits", derived: derivations{"limits": jsonField("value")}}.print(c)
	}
	c.banner = "Listing limits for " + holder + ` "$` + holder + `" ...`
	limits, err := fetchLimits(c, path+"/$"+holder)
	if err != nil {
		return err
	}
	return c.printJSON(limits, "")
}
