package cli

import (
	"io"
	"log/slog"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/node"
	"github.com/warrenmq/warren/internal/node/config"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a node",
		Long: "Run a node. By itself it is a cluster of one. Flags beat variables, which beat --config.\n\n" +
			"With --cluster, " + config.SecretVariable + " must hold the cluster's secret, or name a file that does.",
		Args: noArguments,
	}
	path := cmd.Flags().String("config", "", "read settings from this `FILE` and from conf.d beside it, in the syntax of rabbitmq.conf")
	settings := withSettings(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		file, err := completeSettings(cmd, settings, *path)
		if err != nil {
			return err
		}
		// Go would end the process at its first line after the log's reader has gone.
		signal.Ignore(syscall.SIGPIPE)
		log, buffer := newBufferedLogger(cmd.ErrOrStderr(), func(output io.Writer) *slog.Logger { return newLogger(output, settings) })
		cmd.SetErr(buffer)
		for _, warning := range file.Warnings {
			log.Warn(warning.Text, placeOf(warning)...)
		}
		return file.Locate(node.Run(cmd.Context(), *settings, log))
	}
	return cmd
}

func placeOf(remark config.Remark) (attributes []any) {
	if remark.Path != "" {
		attributes = append(attributes, "file", remark.Path)
	}
	if remark.Line != 0 {
		attributes = append(attributes, "line", remark.Line)
	}
	return attributes
}

// withSettings gives a command the flags and variables of a node.
func withSettings(cmd *cobra.Command) *config.Node {
	settings := config.Default()
	cmd.Annotations = map[string]string{environmentAnnotation: "true"}
	cmd.Flags().SortFlags = false
	cmd.Flags().AddFlagSet(settings.Flags())
	return &settings
}

// completeSettings fills in from the file, if there is one, what flags and variables have left, and checks the result.
func completeSettings(cmd *cobra.Command, settings *config.Node, path string) (file *config.File, err error) {
	if file, err = config.Load(settings, cmd.Flags(), path); err != nil {
		return file, err
	}
	if err := settings.Check(); err != nil {
		return file, file.Locate(err)
	}
	return file, file.Locate(settings.ReadSecrets())
}

var logLevels = map[string]slog.Level{
	"debug": slog.LevelDebug, "info": slog.LevelInfo, "warning": slog.LevelWarn, "error": slog.LevelError, "none": slog.LevelError + 1,
}

func newLogger(output io.Writer, settings *config.Node) *slog.Logger {
	options := &slog.HandlerOptions{Level: logLevels[settings.LogLevel]}
	if settings.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(output, options))
	}
	return slog.New(slog.NewTextHandler(output, options))
}
