package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/base/version"
)

type versionDocument struct {
	Version  string `json:"version"`
	RabbitMQ string `json:"rabbitmq_version"`
	Go       string `json:"go_version"`
	Platform string `json:"platform"`
}

func newVersionCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:   "version",
		Short: "Print the version of this program",
		Args:  noArguments,
	}, func(*cobra.Command, []string) (report, error) {
		build := versionDocument{
			Version:  version.Warren,
			RabbitMQ: version.RabbitMQ,
			Go:       runtime.Version(),
			Platform: runtime.GOOS + "/" + runtime.GOARCH,
		}
		text := fmt.Sprintf("warren %s (%s, %s); clients see %s %s\n", build.Version, build.Go, build.Platform, version.Product, build.RabbitMQ)
		return report{build, text}, nil
	})
}
