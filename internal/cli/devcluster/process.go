package devcluster

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
)

// A process is one run of a node.
type process struct {
	command *exec.Cmd
	// serving is set when the node has opened its ports.
	serving atomic.Bool
	// exited is closed when the process is reaped and cause is set.
	exited chan struct{}
	cause  string
}

// startProcess starts command and appends its log to a file.
func startProcess(command *exec.Cmd, logPath string) (*process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	stderr, err := command.StderrPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		closeAll(log)
		return nil, err
	}
	p := &process{command: command, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		defer closeAll(log)
		lastWords := p.follow(stderr, log)
		p.cause = "exit status 0"
		if err := command.Wait(); err != nil {
			p.cause = err.Error()
		}
		// After a signal or a clean exit, the last line is only routine logging.
		if command.ProcessState.ExitCode() > 0 && lastWords != "" {
			p.cause = strings.TrimPrefix(lastWords, "warren: ")
		}
	}()
	return p, nil
}

// follow copies stderr to its end, and returns the line that best explains
// that end: the head of a crash report, or else the last.
func (p *process) follow(stderr io.Reader, log io.Writer) (lastWords string) {
	const longestLine = 64 << 10
	reader := bufio.NewReaderSize(stderr, longestLine)
	var crashed bool
	for {
		line, err := readLine(reader)
		if err != nil {
			return lastWords
		}
		// A full disk must not stop the reading, or the node would block on its log.
		_, _ = fmt.Fprintln(log, line)
		if !crashed && line != "" {
			lastWords = line
			crashed = strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
		}
		if !p.serving.Load() && slices.Contains(strings.Fields(line), "msg=ready") {
			p.serving.Store(true)
		}
	}
}

// readLine returns a line without its LF or CRLF, cut to the reader's buffer.
func readLine(reader *bufio.Reader) (string, error) {
	start, more, err := reader.ReadLine()
	if err != nil {
		return "", err
	}
	line := string(start)
	for more && err == nil {
		_, more, err = reader.ReadLine()
	}
	return line, nil
}

// nodeEnvironment drops every WARREN_* and RABBITMQ_* variable: they were meant for dev, or
// for some other node.
func nodeEnvironment(secret string) []string {
	kept := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "WARREN_") || strings.HasPrefix(entry, "RABBITMQ_")
	})
	return append(kept, "WARREN_CLUSTER_SECRET="+secret)
}
