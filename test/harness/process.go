package harness

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// process is one run of a node.
type process struct {
	command *exec.Cmd
	ready   chan struct{}
	exited  chan struct{}
	// expectedExit is set by the test once it has ended the process or seen it end.
	expectedExit bool

	mutex    sync.Mutex
	log      bytes.Buffer
	sawReady bool
}

var readyLine = regexp.MustCompile(`msg=ready|"msg":"ready"`)

var crashReport = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: )|panic serving`)

// cleanEnvironment keeps the developer's own WARREN_* and RABBITMQ_* variables from a child.
func cleanEnvironment(added ...string) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "WARREN_") || strings.HasPrefix(variable, "RABBITMQ_")
	})
	return slices.Concat(inherited, added, []string{"GORACE=atexit_sleep_ms=0"})
}

func startProcess(binary string, arguments, environment []string) (*process, error) {
	p := &process{command: exec.Command(binary, arguments...), ready: make(chan struct{}), exited: make(chan struct{})}
	// Several shards run at once, whatever the machine has.
	p.command.Env = cleanEnvironment(append([]string{"GOMAXPROCS=3"}, environment...)...)
	p.command.Stderr = p
	p.command.SysProcAttr = dieWithParent()

	started := make(chan error)
	go func() {
		// The parent that dieWithParent watches is this thread, not the process.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		forking.Lock()
		err := p.command.Start()
		forking.Unlock()
		started <- err
		if err == nil {
			_ = p.command.Wait() // ProcessState holds the outcome.
			close(p.exited)
		}
	}()
	return p, <-started
}

// Write collects the process's standard error.
func (p *process) Write(data []byte) (int, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.log.Write(data)
	if !p.sawReady && readyLine.Match(p.log.Bytes()) {
		p.sawReady = true
		close(p.ready)
	}
	return len(data), nil
}

func (p *process) output() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.log.String()
}

func (p *process) kill() {
	p.expectedExit = true
	_ = p.command.Process.Kill() // It fails only if the process has ended.
	<-p.exited
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
