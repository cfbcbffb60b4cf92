package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/admin/schema"
)

func TestProgressStandsStillWhileAQueueIsDown(t *testing.T) {
	var printed strings.Builder
	cmd, progress, looks := &cobra.Command{}, gauge{}, 0
	cmd.SetErr(&printed)
	cmd.SetContext(t.Context())
	big := schema.QueueName{Name: "big", Vhost: "/"}
	err := follow(cmd, "the move", func() (stage, error) {
		switch looks++; {
		case looks == 1:
			return progress.stage([]schema.Move{{QueueName: big, To: "n2", State: "moving", Bytes: 100 << 20, Copied: 25 << 20}}), nil
		case strings.Count(printed.String(), "\n") == 1 && looks < 12:
			return progress.stage([]schema.Move{{QueueName: big, To: "n2", State: "down"}}), nil
		default:
			return progress.stage(nil), nil
		}
	})
	if want := ` 24% 1 move and 75 MiB left; queue "big" is down`; err != nil || !strings.Contains(printed.String(), want) {
		t.Fatalf("want %q, got %v and:\n%s", want, err, &printed)
	}
}
