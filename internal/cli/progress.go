package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/warrenmq/warren/internal/admin/schema"
)

const (
	firstPoll, lastPoll = 20 * time.Millisecond, 500 * time.Millisecond
	// stallTime is how long a command waits for work that makes no progress.
	stallTime = 2 * time.Minute
	barWidth  = 30
)

// A stage is how far the cluster has got with some work. Left and total are in any one unit.
type stage struct {
	left, total int64
	text        string
	done        bool
	// failure is set if the work has ended short of its goal.
	failure error
}

// follow draws a bar on standard error until the work is done. The cluster does the work, so leaving does not stop it.
func follow(cmd *cobra.Command, work string, look func() (stage, error)) error {
	file, _ := cmd.ErrOrStderr().(*os.File)
	terminal := file != nil && term.IsTerminal(int(file.Fd()))
	var last, drawn stage
	var total int64
	var changedAt, drawnAt time.Time
	for interval := firstPoll; ; interval = min(2*interval, lastPoll) {
		now, err := look()
		if err == nil && now != last {
			last, changedAt, total = now, time.Now(), max(total, now.total, 1)
		}
		if err == nil && now != drawn && now.failure == nil && (terminal || now.done || time.Since(drawnAt) > time.Second) {
			drawn, drawnAt = now, time.Now()
			drawBar(cmd, terminal, 1-float64(now.left)/float64(total), now)
		}
		if err == nil && !now.done && time.Since(changedAt) > stallTime {
			err = fmt.Errorf("there has been no progress for %v, with %s; see 'warren cluster status'", stallTime, now.text)
		}
		if err == nil && !now.done {
			err = pause(cmd.Context(), interval)
		}
		if terminal && !drawnAt.IsZero() && (err != nil || now.done) {
			cmd.PrintErrln()
		}
		if err != nil {
			return fmt.Errorf("%w; %s carries on in the cluster", err, work)
		} else if now.done {
			return now.failure
		}
	}
}

func drawBar(cmd *cobra.Command, terminal bool, share float64, now stage) {
	filled := int(share * barWidth)
	line := fmt.Sprintf("[%s%s] %3d%% %s", strings.Repeat("#", filled), strings.Repeat("-", barWidth-filled), int(100*share), printable(now.text))
	if terminal {
		cmd.PrintErr("\r", line, "\x1b[K")
	} else {
		cmd.PrintErrln(line)
	}
}

// A gauge follows moves. It keeps the last reading of each, since a queue that is down has none.
type gauge map[schema.Move]schema.Move

// stage weighs each move by its bytes, and by a little for itself.
func (g gauge) stage(moves []schema.Move) (s stage) {
	const weight = 64 << 10
	var bytes int64
	var down []schema.QueueName
	for _, move := range moves {
		key := schema.Move{QueueName: move.QueueName, From: move.From, To: move.To}
		if move.State == "down" {
			down = append(down, move.QueueName)
		} else {
			g[key] = move
		}
		s.total, bytes = s.total+weight+g[key].Bytes, bytes+g[key].Bytes-g[key].Copied
	}
	s.left, s.done = int64(len(moves))*weight+bytes, len(moves) == 0
	s.text = fmt.Sprintf("%s and %s left", counted(len(moves), "move"), humanize.IBytes(uint64(bytes)))
	if down = slices.Compact(down); len(down) == 1 {
		s.text += fmt.Sprintf("; queue %s is down", quoteQueue(down[0]))
	} else if len(down) > 1 {
		s.text += fmt.Sprintf("; %d queues are down", len(down))
	}
	return s
}

func fetchMoves(cmd *cobra.Command) (moves []schema.Move, err error) {
	err = getJSON(cmd, "/api/warren/moves", &moves)
	return moves, err
}
