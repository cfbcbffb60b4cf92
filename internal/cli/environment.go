package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// environmentAnnotation, set to "true", gives each of a command's own flags a
// WARREN_* variable. The root's persistent flags always have one.
const environmentAnnotation = "environment"

func variableName(flag *pflag.Flag) string {
	return "WARREN_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// ownVariableFlags lists the flags that cmd defines and a variable can set.
func ownVariableFlags(cmd *cobra.Command) []*pflag.Flag {
	var flags []*pflag.Flag
	collect := func(flag *pflag.Flag) {
		if flag.Name != "help" && !flag.Hidden {
			flags = append(flags, flag)
		}
	}
	if !cmd.HasParent() {
		cmd.PersistentFlags().VisitAll(collect)
	} else if cmd.Annotations[environmentAnnotation] == "true" {
		cmd.LocalFlags().VisitAll(collect)
	}
	return flags
}

// describeEnvironment names the variables in the help of cmd and all below it.
// Their values stay out of the help, since they may hold passwords.
func describeEnvironment(cmd *cobra.Command) {
	for _, flag := range ownVariableFlags(cmd) {
		flag.Usage += " [$" + variableName(flag) + "]"
	}
	for _, child := range cmd.Commands() {
		describeEnvironment(child)
	}
}

// applyEnvironment fills the flags that the command line left out. An empty
// variable counts as unset.
func applyEnvironment(cmd *cobra.Command) error {
	for _, flag := range append(ownVariableFlags(cmd.Root()), ownVariableFlags(cmd)...) {
		name := variableName(flag)
		value := os.Getenv(name)
		if flag.Changed || value == "" {
			continue
		}
		if err := flag.Value.Set(value); err != nil {
			return usageError(cmd, fmt.Errorf("invalid value in %s: %w", name, err))
		}
		flag.Changed = true
	}
	return nil
}
