package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
)

const userPath = "/api/users/$1"

func userVerbs() []verb {
	return []verb{{
		usage: "add_user USER [PASSWORD]", summary: "Create a user; the password may come on standard input",
		banner: `Adding user "$1" ...`, run: addUser,
		flags: func(flags *pflag.FlagSet) {
			flags.Bool("pre-hashed-password", false, "take the password as a salted hash in base64")
		},
	}, {
		usage: "delete_user USER", summary: "Delete a user and close its connections",
		banner: `Deleting user "$1" ...`, scope: ofUser, run: deleting(userPath),
	}, {
		usage: "change_password USER [PASSWORD]", summary: "Change a user's password, which may come on standard input",
		banner: `Changing password for user "$1" ...`, scope: ofUser,
		run: func(c *invocation) error {
			password, err := readPassword(c.cmd, c.args)
			if err != nil {
				return err
			}
			return c.update(userPath, func(user object) object { return object{"tags": user["tags"], "password": password} })
		},
	}, {
		usage: "clear_password USER", summary: "Stop a user from logging in with a password",
		banner: `Clearing password for user "$1" ...`, scope: ofUser,
		run: func(c *invocation) error {
			return c.update(userPath, func(user object) object { return object{"tags": user["tags"], "password_hash": ""} })
		},
	}, {
		usage: "set_user_tags USER [TAG...]", summary: "Replace a user's tags", scope: ofUser,
		run: func(c *invocation) error {
			tags := splitList(strings.Join(c.args[1:], ","))
			c.remark(`Setting tags for user "%s" to [%s] ...`, c.args[0], strings.Join(tags, ", "))
			return c.update(userPath, func(user object) object {
				// Without its hash, RabbitMQ would leave the user with no password.
				return object{"tags": tags, "password_hash": user["password_hash"], "hashing_algorithm": user["hashing_algorithm"]}
			})
		},
	}, {
		usage: "authenticate_user USER [PASSWORD]", summary: "Check a user's password, which may come on standard input",
		banner: `Authenticating user "$1" ...`, run: authenticateUser,
	}, {
		usage: "list_users", summary: "List users and their tags", banner: "Listing users ...",
		run: listing{path: "/api/users", defaults: "user tags", derived: derivations{"user": fieldOf("name")}}.print,
	}}
}

func permissionVerbs() []verb {
	const permissionPath, topicPath = "/api/permissions/$vhost/$1", "/api/topic-permissions/$vhost/$1"
	return []verb{{
		usage: "set_permissions USER CONFIGURE WRITE READ", summary: "Set the patterns of what a user may do in a vhost",
		banner: `Setting permissions for user "$1" in vhost "$vhost" ...`, scope: inVhost | ofUser,
		run: func(c *invocation) error {
			return c.put(permissionPath, object{"configure": c.args[1], "write": c.args[2], "read": c.args[3]})
		},
	}, {
		usage: "clear_permissions USER", summary: "Take away a user's access to a vhost",
		banner: `Clearing permissions for user "$1" in vhost "$vhost" ...`, scope: inVhost | ofUser,
		run: func(c *invocation) error { return revoke(c, permissionPath) },
	}, {
		usage: "list_permissions", summary: "List who may use a vhost",
		banner: `Listing permissions for vhost "$vhost" ...`, scope: inVhost,
		run: listing{path: "/api/vhosts/$vhost/permissions", defaults: "user configure write read"}.print,
	}, {
		usage: "list_user_permissions USER", summary: "List the vhosts that a user may use",
		banner: `Listing permissions for user "$1" ...`, scope: ofUser,
		run: listing{path: userPath + "/permissions", defaults: "vhost configure write read"}.print,
	}, {
		usage: "set_topic_permissions USER EXCHANGE WRITE READ", summary: "Set the routing keys that a user may use on a topic exchange",
		banner: `Setting topic permissions on "$2" for user "$1" in vhost "$vhost" ...`, scope: inVhost | ofUser,
		run: func(c *invocation) error {
			return c.put(topicPath, object{"exchange": c.args[1], "write": c.args[2], "read": c.args[3]})
		},
	}, {
		usage: "clear_topic_permissions USER [EXCHANGE]", summary: "Clear a user's topic permissions, on one exchange or all",
		banner: `Clearing topic permissions for user "$1" in vhost "$vhost" ...`, scope: inVhost | ofUser,
		run: func(c *invocation) error {
			if len(c.args) == 1 {
				return revoke(c, topicPath)
			}
			c.banner = `Clearing topic permissions on "$2" for user "$1" in vhost "$vhost" ...`
			return revoke(c, topicPath+"/$2")
		},
	}, {
		usage: "list_topic_permissions", summary: "List a vhost's topic permissions",
		banner: `Listing topic permissions for vhost "$vhost" ...`, scope: inVhost,
		run: listing{path: "/api/vhosts/$vhost/topic-permissions", defaults: "user exchange write read"}.print,
	}, {
		usage: "list_user_topic_permissions USER", summary: "List a user's topic permissions",
		banner: `Listing topic permissions for user "$1" ...`, scope: ofUser,
		run: listing{path: userPath + "/topic-permissions", defaults: "vhost exchange write read"}.print,
	}}
}

func addUser(c *invocation) error {
	password, err := readPassword(c.cmd, c.args)
	if err != nil {
		return err
	}
	secret := "password"
	if c.enabled("pre-hashed-password") {
		secret = "password_hash"
	}
	c.remark("Done. Don't forget to grant the user permissions to some virtual hosts! See 'warren help ctl set_permissions' to learn more.")
	created, err := c.create(userPath, object{secret: password, "tags": []string{}})
	if err == nil && !created {
		return fmt.Errorf("user %q already exists", c.args[0])
	}
	return err
}

func authenticateUser(c *invocation) error {
	password, err := readPassword(c.cmd, c.args)
	if err != nil {
		return err
	}
	if strings.Contains(c.args[0], ":") {
		return errors.New("HTTP cannot log in a user whose name has a colon")
	}
	c.remark("Success")
	err = c.api.as(url.UserPassword(c.args[0], password)).get(c.ctx, "/api/whoami", new(object))
	refusal, ok := errors.AsType[*apiRefusal](err)
	switch {
	case !ok || refusal.status != http.StatusUnauthorized:
		return err
	case refusal.reason == "Not management user": // Only the right password gets this far.
		return nil
	case failedLogin(refusal.reason):
		return fmt.Errorf("failed to authenticate user %q: wrong user or password", c.args[0])
	}
	return err
}

// revoke succeeds if there was nothing to take away, provided the user and the vhost exist.
func revoke(c *invocation, path string) error {
	if err := c.delete(path); !errors.Is(err, errNotFound) {
		return err
	}
	if err := c.get("/api/vhosts/$vhost", new(object)); err != nil {
		return err
	}
	return c.get(userPath, new(object))
}

// readPassword returns the second argument, or else the first line of standard input.
func readPassword(cmd *cobra.Command, args []string) (string, error) {
	var password string
	if len(args) > 1 {
		password = args[1]
	} else {
		line, err := readSecretLine(cmd)
		if err != nil && !errors.Is(err, io.EOF) {
			return "", err
		}
		if password = strings.TrimRight(string(line), "\r\n"); password == "" {
			return "", errors.New("no password; give it as an argument or on standard input")
		}
	}
	if !utf8.ValidString(password) { // JSON would silently make it another.
		return "", errors.New("the password is not valid UTF-8")
	}
	return password, nil
}

func readSecretLine(cmd *cobra.Command) ([]byte, error) {
	descriptor := int(os.Stdin.Fd())
	state, err := term.GetState(descriptor)
	if err != nil { // Not a terminal.
		return interruptibly(cmd.Context(), func() ([]byte, error) { return bufio.NewReader(cmd.InOrStdin()).ReadBytes('\n') })
	}
	cmd.PrintErr("Password: ")
	defer cmd.PrintErrln()
	defer func() { _ = term.Restore(descriptor, state) }() // An interrupted read leaves the echo off.
	return interruptibly(cmd.Context(), func() ([]byte, error) { return term.ReadPassword(descriptor) })
}
