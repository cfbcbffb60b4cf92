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
	if !signal.Ignored(syscall.SIGHUP) { // Asking for it would undo nohup.
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		context.AfterFunc(ctx, stop)
	}
	if parent := os.Getppid(); processName(parent) == "go" {
		go func() {
			defer cancel()
			for ctx.Err() == nil && os.Getppid() == parent {
				time.Sleep(parentInterval)
			}
		}()
	}
	return ctx, cancel
}
