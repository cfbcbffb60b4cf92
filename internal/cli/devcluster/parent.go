package devcluster

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const parentInterval = 100 * time.Millisecond

// untilAbandoned ends the context when the terminal hangs up, or when the
// 'go run' that started this process ends, as that passes on no signal. Any
// other parent may leave: scripts start a cluster in the background and exit.
func untilAbandoned(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	hangup := make(chan os.Signal, 1)
	if !signal.Ignored(syscall.SIGHUP) { // Asking for it would undo nohup.
		signal.Notify(hangup, syscall.SIGHUP)
	}
	parent := os.Getppid()
	var ticks <-chan time.Time
	if processName(parent) == "go" {
		ticks = time.Tick(parentInterval)
	}
	go func() {
		defer signal.Stop(hangup)
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-hangup:
				cancel()
			case <-ticks:
				if os.Getppid() != parent {
					cancel()
				}
			}
		}
	}()
	return ctx, cancel
}
