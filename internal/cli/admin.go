package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/auth"
	"github.com/warrenmq/warren/internal/node"
	"github.com/warrenmq/warren/internal/node/config"
)

type recoveredAdministrator struct {
	User string `json:"user"`
	// Done is false while the change waits for the node's next start.
	Done bool `json:"done"`
}

func newAdminCommand() *cobra.Command {
	return withoutURL(newGroup("admin", "Get an administrator back", newRecoverAdminCommand()))
}

func newRecoverAdminCommand() *cobra.Command {
	cmd := withoutURL(&cobra.Command{
		Use:   "recover USER [PASSWORD] --data-dir DIR",
		Short: "Get an administrator back, through any node's data directory",
		Long: "Give a user a new password and the administrator tag, and create the user if need be. The password may come on standard input.\n" +
			"This needs no login, only the right to write to one node's data directory. A running node makes the change at once, for\n" +
			"its whole cluster, and a stopped one at its next start.",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) > 2 || args[0] == "" {
				return usageError(cmd, errors.New("give the name of one user"))
			}
			return nil
		},
		Annotations: map[string]string{environmentAnnotation: "true"},
	})
	directory := cmd.Flags().String("data-dir", config.Default().DataDirectory, "the data directory of any node")
	return reporting(cmd, func(cmd *cobra.Command, args []string) (report, error) {
		password, err := readPassword(cmd, args)
		if err != nil {
			return report{}, err
		} else if password == "" {
			return report{}, errors.New("the password is empty, and nobody can log in without one")
		}
		user, err := definitions.ReadUser(&schema.User{Name: args[0], Password: password}, auth.Algorithms[config.Default().PasswordHashing])
		if err != nil {
			return report{}, err
		}
		done, err := node.RecoverAdministrator(cmd.Context(), *directory, user)
		text := fmt.Sprintf("User %q is an administrator, with the new password.", user.Name)
		if !done {
			text = fmt.Sprintf("The node is not running. Its next start makes user %q an administrator, with the new password.", user.Name)
		}
		return report{recoveredAdministrator{user.Name, done}, printable(text) + "\n"}, err
	})
}
