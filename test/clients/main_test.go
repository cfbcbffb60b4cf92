//go:build clients

// Package clients_test runs RabbitMQ's own clients against real Warren
// processes. .ci/clients installs them; the programs in testdata do the work
// and fail on a wrong answer.
package clients_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warrenmq/warren/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// lifetime turns a client that hangs into a failure. amqp091-go's tests take minutes: each recovery waits 5 s.
const lifetime = 12 * harness.Patience

var python = inRepository(".ci/python/bin/python")

func inRepository(path string) string {
	absolute, err := filepath.Abs(filepath.Join("..", "..", path))
	if err != nil {
		panic(err)
	}
	return absolute
}

// startCluster makes the test parallel, and starts three nodes that keep two copies of each queue.
func startCluster(t *testing.T) *harness.Cluster {
	t.Helper()
	// Ports are probed before any test forks a client, which would inherit the probe.
	cluster := harness.NewCluster(t, 3, "--default-replication-factor", "2")
	t.Parallel()
	cluster.Start()
	return cluster
}

// onStandardPorts moves a node to RabbitMQ's ports, which only harness.Isolate keeps free.
func onStandardPorts(node *harness.Node) *harness.Node {
	node.AMQPAddress, node.HTTPAddress = "127.0.0.1:5672", "127.0.0.1:15672"
	return node
}

// url spells out the vhost, because Bunny reads a bare slash as the empty one.
func url(node *harness.Node) string { return node.URL() + "%2F" }

// program is a client's process. It ends with the test.
type program struct {
	t       *testing.T
	command *exec.Cmd
	exited  chan struct{}

	mutex   sync.Mutex
	printed bytes.Buffer
}

// prepare points a program at a node, and does not start it.
func prepare(t *testing.T, node *harness.Node, name string, arguments ...string) *program {
	ctx, cancel := context.WithTimeout(t.Context(), lifetime)
	t.Cleanup(cancel)
	p := &program{t: t, command: exec.CommandContext(ctx, name, arguments...), exited: make(chan struct{})}
	p.command.Env = append(os.Environ(),
		"AMQP_URL="+url(node),
		"NODE_PATH="+inRepository(".ci/node/node_modules"),
		"PYTHONPATH="+inRepository("test/clients/testdata"),
		"PYTHONDONTWRITEBYTECODE=1",
		"PYTHONOPTIMIZE=", // It would switch the assertions off.
	)
	p.command.Stdout, p.command.Stderr = p, p
	p.command.WaitDelay = time.Second // A child of the program may hold its output open.
	return p
}

func (p *program) start() *program {
	p.t.Helper()
	if err := p.command.Start(); err != nil {
		p.t.Fatalf("%v (has .ci/clients been run?)", err)
	}
	go func() {
		_ = p.command.Wait() // ProcessState holds the outcome.
		close(p.exited)
	}()
	p.t.Cleanup(func() {
		<-p.exited
		if p.t.Failed() {
			p.t.Logf("output of %.200s:\n%s", p.command, p.output())
		}
	})
	return p
}

// run requires that a program succeeds, and returns what it printed.
func run(t *testing.T, node *harness.Node, name string, arguments ...string) string {
	t.Helper()
	return prepare(t, node, name, arguments...).start().awaitSuccess()
}

// Write collects the program's output.
func (p *program) Write(data []byte) (int, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.printed.Write(data)
}

func (p *program) output() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.printed.String()
}

func (p *program) awaitOutput(text string) {
	p.t.Helper()
	harness.Eventually(p.t, func() error {
		if !strings.Contains(p.output(), text) {
			return fmt.Errorf("%s has not printed %q", p.command, text)
		}
		return nil
	})
}

func (p *program) awaitExit() (status int) {
	<-p.exited
	return p.command.ProcessState.ExitCode()
}

func (p *program) awaitSuccess() (output string) {
	p.t.Helper()
	if p.awaitExit() != 0 {
		p.t.Fatalf("%.200s: %v; its output ends with:\n%s", p.command, p.command.ProcessState, p.output()[max(len(p.output())-1500, 0):])
	}
	return p.output()
}

// goTool runs the go command and returns its standard output.
func goTool(t *testing.T, arguments ...string) string {
	t.Helper()
	var complaints strings.Builder
	command := exec.CommandContext(t.Context(), "go", arguments...)
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &complaints)
	}
	return string(output)
}

// sourceOf downloads a module, given as path@version, and returns its directory.
func sourceOf(t *testing.T, module string) string {
	goTool(t, "mod", "download", module)
	return strings.TrimSpace(goTool(t, "list", "-m", "-f", "{{.Dir}}", module))
}

// compileSuite compiles the tests of a package with its own module's go.mod.
func compileSuite(t *testing.T, module, directory string) (binary string) {
	binary = filepath.Join(t.TempDir(), filepath.Base(directory)+".test")
	goTool(t, "-C", sourceOf(t, module), "test", "-c", "-vet=off", "-o", binary, "./"+directory)
	return binary
}

// requireSpecs runs a Ginkgo suite. Each pattern leaves out one spec, and all others must pass.
func requireSpecs(suite *program, leftOut []string) {
	suite.t.Helper()
	suite.command.Args = append(suite.command.Args, "-ginkgo.no-color", "-ginkgo.seed=1")
	for _, each := range leftOut {
		suite.command.Args = append(suite.command.Args, "-ginkgo.skip="+each)
	}
	harness.Match(suite.t, "output", suite.start().awaitSuccess(), fmt.Sprintf("…SUCCESS! -- … Passed | 0 Failed | 0 Pending | %d Skipped…", len(leftOut)))
	suite.t.Log(regexp.MustCompile(`Ran \d+ of \d+ Specs`).FindString(suite.output()))
}
