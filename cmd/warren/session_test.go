package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/warrenmq/warren/internal/admin/schema"
)

// Where the three ranges of 'warren dev' lie in a block of ports.
const amqpOffset, httpOffset, clusterOffset = 0, 10, 20

// A devSession is one run of 'warren dev', as its user sees it.
type devSession struct {
	t         *testing.T
	base      int
	temporary string
	command   *exec.Cmd
	input     io.WriteCloser
	output    transcript
	ended     chan struct{}
}

// A transcript is output that is read while it is written.
type transcript struct {
	mutex sync.Mutex
	text  bytes.Buffer
	read  int
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.text.Write(data)
}

func (t *transcript) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.text.String()
}

func portsForTest(t *testing.T) int {
	t.Helper()
	base, release, err := reservePorts()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	return base
}

// startDev runs a command line that ends up in 'warren dev'.
func startDev(t *testing.T, base int, commandLine ...string) *devSession {
	t.Helper()
	// Under nohup, dev would inherit an ignored SIGHUP. It does not inherit a handler.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	s := &devSession{t: t, base: base, temporary: t.TempDir(), ended: make(chan struct{})}
	s.command = exec.Command(commandLine[0], commandLine[1:]...)
	s.command.Env = append(os.Environ(),
		"TMPDIR="+s.temporary, "GOTMPDIR="+t.TempDir(), "WARREN_DATA_DIR=",
		fmt.Sprint("WARREN_AMQP_BASE=", base+amqpOffset),
		fmt.Sprint("WARREN_HTTP_BASE=", base+httpOffset),
		fmt.Sprint("WARREN_CLUSTER_BASE=", base+clusterOffset),
		// A node that inherited one of these would never be ready.
		"WARREN_JOIN="+loopback(base+portBlock-1), "WARREN_CLUSTER_SECRET=short")
	s.command.Stdout, s.command.Stderr = &s.output, &s.output
	s.command.WaitDelay = patience
	var err error
	if s.input, err = s.command.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	if err := s.command.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(s.ended)
		_ = s.command.Wait()
	}()
	t.Cleanup(func() {
		_ = s.command.Process.Signal(syscall.SIGTERM)
		if !poll(s.hasEnded) {
			_ = s.command.Process.Kill()
		}
		if t.Failed() {
			t.Logf("dev printed:\n%s", &s.output)
		}
	})
	return s
}

func (s *devSession) hasEnded() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

func (s *devSession) send(text string) {
	s.t.Helper()
	if _, err := io.WriteString(s.input, text); err != nil {
		s.t.Fatal(err)
	}
}

// expect waits for pattern to appear after what the last call matched.
func (s *devSession) expect(pattern string) {
	s.t.Helper()
	expression := regexp.MustCompile("(?m)" + pattern)
	var match []int
	poll(func() bool {
		ended := s.hasEnded()
		match = expression.FindStringIndex(s.output.String()[s.output.read:])
		return match != nil || ended
	})
	if match == nil {
		s.t.Fatalf("dev did not print %q", pattern)
	}
	s.output.read += match[1]
}

func (s *devSession) expectExit(status int) {
	s.t.Helper()
	if !poll(s.hasEnded) {
		s.t.Fatal("dev is still running")
	}
	if got := s.command.ProcessState.ExitCode(); got != status {
		s.t.Fatalf("exit status %d, want %d", got, status)
	}
}

// ask returns the output of a client command sent to one node.
func (s *devSession) ask(node int, args ...string) []byte {
	s.t.Helper()
	command := exec.Command("warren", append(args, "--url", "http://"+loopback(s.base+httpOffset+node))...)
	output, err := command.CombinedOutput()
	if err != nil {
		s.t.Fatalf("warren %v: %v: %s", args, err, output)
	}
	return output
}

func (s *devSession) members(node int) []schema.Node {
	s.t.Helper()
	var members []schema.Node
	if err := json.Unmarshal(s.ask(node, "node", "list", "--json"), &members); err != nil {
		s.t.Fatal(err)
	}
	return members
}

func (s *devSession) pid(node int) int {
	s.t.Helper()
	pid, err := strconv.Atoi(s.members(node)[node-1].OSPid)
	if err != nil || pid <= 1 {
		s.t.Fatalf("no process id for n%d: %v", node, err)
	}
	return pid
}

// processGroup returns the group that holds all of dev's children.
func (s *devSession) processGroup() int {
	s.t.Helper()
	group, err := syscall.Getpgid(s.pid(1))
	if err != nil {
		s.t.Fatal(err)
	}
	return group
}

// leftovers describes what remains of the session, if anything does.
func (s *devSession) leftovers(group int) error {
	var found []error
	if count := countLiving(group); count > 0 {
		found = append(found, fmt.Errorf("%d processes are left", count))
	}
	if !portsFree(s.base+1, s.base+portBlock) {
		found = append(found, errors.New("a port is still open"))
	}
	if entries, err := os.ReadDir(s.temporary); err != nil || len(entries) > 0 {
		found = append(found, fmt.Errorf("temporary files are left: %v (%v)", entries, err))
	}
	return errors.Join(found...)
}

// countLiving counts the processes of a group. Zombies are left out where
// /proc shows them, since the first process of a container may never reap them.
func countLiving(group int) int {
	if errors.Is(syscall.Kill(-group, 0), syscall.ESRCH) {
		return 0
	}
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return 1
	}
	count := 0
	for _, entry := range entries {
		stat, err := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if err != nil {
			continue
		}
		// The name, in parentheses, is followed by state, parent and group.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) > 2 && fields[0] != "Z" && fields[2] == strconv.Itoa(group) {
			count++
		}
	}
	return count
}
