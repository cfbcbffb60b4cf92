//go:build faults && linux

package limits_test

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
	"github.com/warrenmq/warren/test/traffic"
)

// jumpSource joins package time. It reads the wall clock's offset from a file that the test writes.
const jumpSource = `package time

import "syscall"

var jumpFile = func() []byte {
	path, _ := syscall.Getenv("CLOCK_JUMP")
	file, _ := syscall.Open(path, syscall.O_RDONLY, 0)
	mapped, _ := syscall.Mmap(file, 0, 8, syscall.PROT_READ, syscall.MAP_SHARED)
	return mapped
}()

func jump() (seconds int64) {
	for _, b := range jumpFile {
		seconds = seconds<<8 | int64(b)
	}
	return seconds
}
`

// buildWithSettableClock builds the broker against a standard library whose wall clock can
// be set. The monotonic clock runs on, as it does when a machine's clock is set.
func buildWithSettableClock(t *testing.T) string {
	t.Helper()
	root, err := exec.Command("go", "env", "GOROOT").Output()
	harness.Check(t, err)
	directory, library := t.TempDir(), filepath.Join(strings.TrimSpace(string(root)), "src", "time")
	write := func(name, contents string) string {
		harness.Check(t, os.WriteFile(filepath.Join(directory, name), []byte(contents), 0o600))
		return filepath.Join(directory, name)
	}
	const reading = "sec, nsec, mono := runtimeNow()"
	overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{
		filepath.Join(library, "time.go"): write("time.go", strings.Replace(read(t, filepath.Join(library, "time.go")), reading, reading+"; sec += jump()", 1)),
		filepath.Join(library, "jump.go"): write("jump.go", jumpSource),
	}})
	harness.Check(t, err)
	broker := filepath.Join(directory, "warren")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-overlay", write("overlay.json", string(overlay)), "-o", broker, "../../cmd/warren").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return broker
}

func TestClocksThatJumpLoseNoMessageWithoutATTL(t *testing.T) {
	const decade = 10 * 365 * 24 * time.Hour
	broker, cluster, clocks := buildWithSettableClock(t), harness.NewCluster(t, 3), map[*harness.Node]*os.File{}
	set := func(node *harness.Node, offset time.Duration) {
		_, err := clocks[node].WriteAt(binary.BigEndian.AppendUint64(nil, uint64(offset/time.Second)), 0)
		harness.Check(t, err)
	}
	for _, node := range cluster.Nodes {
		clock, err := os.Create(filepath.Join(t.TempDir(), "clock"))
		harness.Check(t, err)
		t.Cleanup(func() { harness.Check(t, clock.Close()) })
		node.Binary, node.Environment, clocks[node] = broker, []string{"CLOCK_JUMP=" + clock.Name()}, clock
		set(node, 0)
	}
	cluster.Start()
	n1, n2, n3 := cluster.Nodes[0], cluster.Nodes[1], cluster.Nodes[2]
	channel, bodies := client.Open(t, n1.URL()), client.Numbers(0, 100)
	for name, arguments := range map[string]amqp091.Table{
		"single": {}, "triple": {"x-replication-factor": 3}, "busy": {"x-replication-factor": 2}, "witness": {}, "in-use": {"x-expires": 3_600_000},
	} {
		arguments["x-queue-leader-locator"] = "client-local"
		channel.Declare(client.Queue{Name: name, Durable: true, Arguments: arguments})
	}
	resting := []string{"single", "triple", "in-use"}
	for _, queue := range resting {
		channel.Send("", queue, bodies...)
	}
	channel.SendMessage("", "witness", client.Expiring("only a jump expires this", "86400000"))

	flow := traffic.Start(t, "busy", n2.URL(), n3.URL())
	for _, offset := range []time.Duration{decade, -decade, 0, -time.Hour, 2 * decade} {
		for _, node := range cluster.Nodes {
			set(node, offset)
			flow.AwaitProgress()
			client.Open(t, node.URL()).Declare(client.Queue{Name: client.Name("declared")})
		}
	}
	flow.FinishUndisturbed()
	flow.ExpectNoRedelivery()
	channel.ExpectContents("witness")

	harness.KillAll(cluster.Nodes...)
	set(n1, -decade)
	set(n2, 0)
	cluster.Start()
	channel = client.Open(t, n2.URL())
	for _, queue := range resting {
		channel.ExpectContents(queue, bodies...)
	}
}
