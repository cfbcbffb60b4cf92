// Package cli is the warren command line.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the command that os.Args names and returns the exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// With the default handling back, a second signal ends a stuck shutdown.
	context.AfterFunc(ctx, stop)

	cmd, err := NewCommand().ExecuteContextC(ctx)
	if log, buffered := cmd.ErrOrStderr().(*logBuffer); buffered {
		defer log.Flush()
	}
	if err != nil {
		cmd.PrintErrln("warren:", errorLine(err))
		return 1
	}
	return 0
}

// NewCommand makes the whole tree of commands.
func NewCommand() *cobra.Command {
	root := newGroup("warren", "A clustered message broker for RabbitMQ's clients",
		newQueueCommand(), newNodeCommand(), newClusterCommand(), newCtlCommand(),
		newPublishCommand(), newConsumeCommand(), newPerfCommand())
	root.AddCommand(withoutURL(newServeCommand()), newConfigCommand(), newAdminCommand(), withoutURL(newCheckCommand()), withoutURL(newDevCommand()), newDevGuardCommand(), withoutURL(newVersionCommand()))
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.PersistentFlags().String(urlFlag, defaultURL, "the node to talk to, as http://user:password@host:port")
	root.PersistentFlags().String(caCertFlag, "", "trust the authorities in this PEM `FILE`, not the system's, for https:// and amqps://")
	root.PersistentFlags().String(clientCertFlag, "", "show the node the certificate in this PEM `FILE`")
	root.PersistentFlags().String(clientKeyFlag, "", "the PEM `FILE` with that certificate's key, if it is a separate one")
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return applyEnvironment(cmd) }
	root.SetFlagErrorFunc(flagError)
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Args = knownTopic
	}
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		for _, shell := range withoutURL(asGroup(completion)).Commands() {
			withoutURL(shell)
		}
	}
	describeEnvironment(root)
	return root
}

// withoutURL marks a command that talks to no node, so that it neither offers
// the root's --url and TLS flags nor accepts them only to ignore them.
func withoutURL(cmd *cobra.Command) *cobra.Command {
	for _, name := range []string{urlFlag, caCertFlag, clientCertFlag, clientKeyFlag} {
		cmd.Flags().Func(name, "", func(string) error {
			return fmt.Errorf("'%s' does not connect to a node", cmd.CommandPath())
		})
		cmd.Flag(name).Hidden = true
	}
	return cmd
}

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usageError(cmd, fmt.Errorf("unexpected argument %q", args[0]))
	}
	return nil
}

// oneArgument takes one that is not empty, and otherwise asks for what is wanted.
func oneArgument(wanted string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			return usageError(cmd, fmt.Errorf("give %s", wanted))
		}
		return nil
	}
}

// newGroup makes a command that only holds others.
func newGroup(name, summary string, commands ...*cobra.Command) *cobra.Command {
	group := asGroup(&cobra.Command{Use: name, Short: summary})
	group.AddCommand(commands...)
	return group
}

// asGroup makes a mistyped subcommand fail. Left to cobra, it would be answered
// with the group's help and success.
func asGroup(group *cobra.Command) *cobra.Command {
	group.SuggestionsMinimumDistance = 2
	group.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return unknownCommand(cmd, args[0])
	}
	group.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return group
}

func unknownCommand(group *cobra.Command, name string) error {
	if near := group.SuggestionsFor(name); len(near) > 0 {
		return fmt.Errorf("unknown command %q; did you mean '%s %s'?", name, group.CommandPath(), near[0])
	}
	return usageError(group, fmt.Errorf("unknown command %q", name))
}

// flagError blames a mistyped command, not the flags that were meant for it.
func flagError(cmd *cobra.Command, cause error) error {
	if cmd.HasSubCommands() && cmd.Flags().NArg() > 0 {
		return unknownCommand(cmd, cmd.Flags().Arg(0))
	}
	return usageError(cmd, cause)
}

func knownTopic(help *cobra.Command, words []string) error {
	topic, rest, err := help.Root().Find(words)
	if err == nil && len(rest) > 0 {
		return unknownCommand(topic, rest[0])
	}
	return err
}

// usageError is nil if the cause is.
func usageError(cmd *cobra.Command, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w; see '%s --help'", cause, cmd.CommandPath())
}

// passwordInURL catches a URL that an error quotes from the command line.
var passwordInURL = regexp.MustCompile(`(://[^\s:/@]*):\S*@`)

// errorLine keeps a failure on one line, whatever its causes hold.
func errorLine(err error) string {
	line := strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "; ")
	return printable(passwordInURL.ReplaceAllStringFunc(line, func(credentials string) string {
		if credentials == "://user:password@" { // A remedy, showing the form.
			return credentials
		}
		return passwordInURL.ReplaceAllString(credentials, "$1:xxxxx@")
	}))
}
