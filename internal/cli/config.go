package cli

import (
	"cmp"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/warrenmq/warren/internal/node"
	"github.com/warrenmq/warren/internal/node/config"
)

func newConfigCommand() *cobra.Command {
	check := &cobra.Command{
		Use:   "check FILE",
		Short: "Check a configuration file, and print the settings that 'warren serve' would run with",
		Args:  oneArgument("the path of one file"),
	}
	settings := withSettings(check)
	check.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := completeSettings(cmd, settings, args[0])
		for _, warning := range file.Warnings {
			cmd.PrintErrln(printable("warning: " + warning.Error()))
		}
		if err != nil {
			return err
		}
		if _, err := node.LoadCertificates(*settings, slog.New(slog.DiscardHandler)); err != nil {
			return file.Locate(err)
		}
		refusal, err := node.Rehearse(cmd.Context(), *settings)
		if err != nil {
			return err
		} else if refusal != "" {
			cmd.PrintErrln(printable("warning: a new cluster would not start: " + strings.ReplaceAll(refusal, "\n", "; ")))
		}
		_, err = io.WriteString(cmd.OutOrStdout(), describeSettings(cmd, settings, file))
		return err
	}
	return newGroup("config", "Work with a node's configuration file", withoutURL(check))
}

func describeSettings(cmd *cobra.Command, settings *config.Node, file *config.File) string {
	typed := map[*pflag.Flag]bool{}
	cmd.Flags().Visit(func(flag *pflag.Flag) { typed[flag] = true })
	var table textTable
	table.add("SETTING", "VALUE", "SOURCE")
	for _, flag := range ownVariableFlags(cmd) {
		value, source := flag.Value.String(), cmp.Or(file.Source(flag.Name), "default")
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			value = strings.Join(list.GetSlice(), ",")
		}
		if flag.Name == "name" {
			value = cmp.Or(value, settings.FirstName)
		}
		if value != "" && config.IsSecret(flag.Name) {
			value = "(hidden)"
		}
		if typed[flag] {
			source = "flag"
		} else if flag.Changed {
			source = variableName(flag)
		}
		table.add(flag.Name, cmp.Or(value, "-"), source)
	}
	return table.String()
}
