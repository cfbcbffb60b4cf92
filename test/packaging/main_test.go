//go:build packaging && linux

// Package packaging_test installs and runs what deploy/ describes, and follows the README's tour. It needs root.
package packaging_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var root, _ = filepath.Abs("../..") // the working directory exists

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	harness.Check(t, err)
	return string(text)
}

// outside makes a command that runs far from the checkout, with some more variables.
func outside(variables []string, arguments ...string) *exec.Cmd {
	command := exec.Command(arguments[0], arguments[1:]...)
	command.Dir, command.Env = "/", append(os.Environ(), variables...)
	return command
}

func try(command *exec.Cmd) (string, error) {
	var complaints strings.Builder
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		err = errors.Join(err, errors.New(command.String()+": "+complaints.String()))
	}
	return string(output), err
}

func run(t *testing.T, variables []string, arguments ...string) string {
	t.Helper()
	output, err := try(outside(variables, arguments...))
	harness.Check(t, err)
	return output
}

// install builds the binary as a user does, and returns its directory.
func install(t *testing.T, checkout string) string {
	t.Helper()
	directory := t.TempDir()
	run(t, []string{"GOBIN=" + directory}, "go", "install", "-C", checkout, "./cmd/warren")
	return directory
}

// A server is a process that runs until it is stopped, or the test ends.
type server struct {
	*exec.Cmd
	mutex  sync.Mutex
	output bytes.Buffer
}

func serve(t *testing.T, command *exec.Cmd) *server {
	t.Helper()
	s := &server{Cmd: command}
	command.Stdout, command.Stderr = s, s
	harness.Check(t, command.Start())
	t.Cleanup(func() {
		if _ = s.stop(syscall.SIGTERM); t.Failed() { // it may have been stopped
			t.Logf("%s printed:\n%s", command, &s.output)
		}
	})
	return s
}

func (s *server) Write(data []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.output.Write(data)
}

func (s *server) await(t *testing.T, text string) {
	t.Helper()
	harness.Eventually(t, func() error {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if !strings.Contains(s.output.String(), text) {
			return errors.New("the server has not printed " + text)
		}
		return nil
	})
}

// forget has await look only at what is printed from now on.
func (s *server) forget() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.output.Reset()
}

func (s *server) stop(signal os.Signal) error {
	if err := s.Process.Signal(signal); err != nil {
		return err
	}
	return s.Wait()
}

// passMessage starts a node twice, and has a message wait in between.
func passMessage(t *testing.T, warren string, start func() *exec.Cmd) {
	t.Helper()
	node := serve(t, start())
	node.await(t, "msg=ready")
	run(t, nil, warren, "publish", "--declare", "orders", "two avocados")
	harness.Check(t, node.stop(syscall.SIGTERM))
	serve(t, start()).await(t, "msg=ready")
	harness.Equal(t, "message", run(t, nil, warren, "consume", "orders", "--count", "1"), "two avocados\n")
}
