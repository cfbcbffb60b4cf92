package main

import (
	"fmt"
	"net"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/rabbitmq/amqp091-go"
)

const clusterReady = `^The cluster is ready\.`

func TestDevKillStartAdd(t *testing.T) {
	t.Parallel()
	dev := startDev(t, portsForTest(t), "warren", "dev", "--nodes", "3")
	dev.expect(`^n3 +running +\d+ +amqp://guest:guest@` + loopback(dev.base+amqpOffset+3))
	dev.expect(clusterReady)
	expectVoters(dev, 3)
	group := dev.processGroup()
	dev.declare(1, "a", "b", "c")
	dev.expectStatus(1, `^All is well`)

	dev.send("kill n2\r\n")
	dev.expect(`^n2 was killed`)
	dev.expectStatus(1, `1 of 3 nodes is not running; 1 of 3 queues is down`)
	if list := dev.ask(1, "queue", "list"); !regexp.MustCompile(`n2 +down +\? +\? +\?`).Match(list) {
		t.Errorf("the queue on n2 is not shown as down:\n%s", list)
	}

	// With all three stopped, the first to return cannot be ready before the second is started.
	dev.send("kill 1\nKILL 3\nstart 2\n")
	dev.expect(`^n2 is starting.*still stopped: n1, n3`)
	dev.send("start 2\nstatus\nstart 3\n")
	dev.expect(`^n2 is already starting`)
	dev.expect(`^n1 +stopped +- `)
	dev.expect(`^n2 is ready`)
	dev.send("start 1\n")
	dev.expect(`^n1 is ready`)
	dev.expectStatus(1, `^All is well(?s:.*)Queues +3 of 3 running`)

	dev.send("add\n")
	dev.expect(`^n4 is ready: amqp://guest:guest@` + loopback(dev.base+amqpOffset+4))
	expectVoters(dev, 4)

	if err := syscall.Kill(dev.pid(4), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	dev.expect(`^n4 died: signal: killed`)

	dev.send("quit\n")
	dev.expectExit(0)
	if err := dev.leftovers(group); err != nil {
		t.Error(err)
	}
}

func TestDevAnswersBadInput(t *testing.T) {
	t.Parallel()
	dev := startDev(t, portsForTest(t), "warren", "dev", "--nodes", "1")
	for _, exchange := range [][2]string{
		{"reboot", `^unknown command "reboot"; type kill N`},
		{strings.Repeat("x", 10_000), `^unknown command "x{40}";`},
		{"\x1b[A", `^unknown command "\\x1b\[a"`},
		{"kill", `^'kill' takes one node`},
		{"kill 0", `^there is no node "0"`},
		{"start n2", `^there is no node "n2"`},
		{"start 1", `^n1 is already running`},
		{"add 2", `^'add' takes nothing`},
		{"\n  help ", `^  start N `},
		{"kill 1\nkill 1", `^n1 is already stopped`},
	} {
		dev.send(exchange[0] + "\n")
		dev.expect(exchange[1])
	}
}

func TestDevLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	direct := []string{"warren", "dev", "--nodes", "2"}
	goRun := []string{"go", "run", ".", "dev", "--nodes", "2"}
	for name, test := range map[string]struct {
		commandLine []string
		signal      syscall.Signal
		handled     bool
	}{
		"SIGINT":         {direct, syscall.SIGINT, true},
		"SIGTERM":        {direct, syscall.SIGTERM, true},
		"SIGHUP":         {direct, syscall.SIGHUP, true},
		"SIGKILL":        {direct, syscall.SIGKILL, false},
		"go run SIGTERM": {goRun, syscall.SIGTERM, false},
		"go run SIGKILL": {goRun, syscall.SIGKILL, false},
	} {
		t.Run(name, func(t *testing.T) {
			dev := startDev(t, portsForTest(t), test.commandLine...)
			if err := dev.input.Close(); err != nil {
				t.Fatal(err)
			}
			dev.expect(`^The input is closed`)
			dev.expectStatus(2, `^All is well`)
			group := dev.processGroup()
			if countLiving(group) == 0 {
				t.Fatal("the nodes cannot be seen, so their end would prove nothing")
			}
			if err := dev.command.Process.Signal(test.signal); err != nil {
				t.Fatal(err)
			}
			if test.handled {
				dev.expectExit(0)
			} else {
				dev.expectExit(-1)
				poll(func() bool { return dev.leftovers(group) == nil })
			}
			if err := dev.leftovers(group); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestDevKeepsData(t *testing.T) {
	t.Parallel()
	base, directory := portsForTest(t), t.TempDir()
	commandLine := []string{"warren", "dev", "--nodes", "1", "--data-dir", directory}
	first := startDev(t, base, commandLine...)
	first.send("add\n")
	first.expect(`^n2 is ready`)
	first.declare(1, "a", "b")
	first.send("quit\n")
	first.expectExit(0)

	moved := startDev(t, base, append(commandLine, "--cluster-base", fmt.Sprint(base+clusterOffset+5))...)
	moved.expect(fmt.Sprint(`^warren: .*pass --cluster-base `, base+clusterOffset))
	moved.expectExit(1)

	// n1 alone would have no majority.
	second := startDev(t, base, commandLine...)
	second.expect(`has 2 nodes, and all of them start`)
	second.expect(clusterReady)
	second.expectStatus(2, `Queues +2 of 2 running`)
}

func TestDevReportsTheNodesOwnError(t *testing.T) {
	t.Parallel()
	base := portsForTest(t)
	taken := loopback(base + amqpOffset + 2)
	listener, err := net.Listen("tcp", taken)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	complaint := `n2 could not start: .*` + taken + `.*--amqp-base`

	atStart := startDev(t, base, "warren", "dev", "--nodes", "2")
	atStart.expect(`^warren: ` + complaint)
	atStart.expectExit(1)
	if !portsFree(base+httpOffset, base+portBlock) {
		t.Fatal("n1 was left running")
	}

	later := startDev(t, base, "warren", "dev", "--nodes", "1")
	later.send("add\n")
	later.expect(`^` + complaint)
	if err := listener.Close(); err != nil {
		t.Fatal(err)
	}
	if !poll(func() bool { return portsFree(base+amqpOffset+2, base+amqpOffset+3) }) {
		t.Fatal("the port is still taken")
	}
	later.send("start 2\n")
	later.expect(`^n2 is ready`)
}

// expectVoters does not wait: dev must not have said "ready" any sooner.
func expectVoters(dev *devSession, count int) {
	dev.t.Helper()
	members := dev.members(count)
	if len(members) != count {
		dev.t.Fatalf("%d members, want %d", len(members), count)
	}
	for _, member := range members {
		if member.Role != "voter" && member.Role != "leader" {
			dev.t.Errorf("%s is a %s", member.Name, member.Role)
		}
	}
}

func (s *devSession) expectStatus(node int, pattern string) {
	s.t.Helper()
	expression := regexp.MustCompile(pattern)
	var status []byte
	if !poll(func() bool {
		status = s.ask(node, "cluster", "status")
		return expression.Match(status)
	}) {
		s.t.Fatalf("the status never matched %q:\n%s", pattern, status)
	}
}

func (s *devSession) declare(node int, queues ...string) {
	s.t.Helper()
	if err := declareQueues(loopback(s.base+amqpOffset+node), queues); err != nil {
		s.t.Fatal(err)
	}
}

func declareQueues(address string, queues []string) error {
	connection, err := amqp091.Dial("amqp://guest:guest@" + address)
	if err != nil {
		return err
	}
	defer func() { _ = connection.Close() }()
	channel, err := connection.Channel()
	if err != nil {
		return err
	}
	for _, queue := range queues {
		if _, err := channel.QueueDeclare(queue, true, false, false, false, nil); err != nil {
			return err
		}
	}
	return nil
}
