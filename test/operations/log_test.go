package operations_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

const droppedLines = "warren_log_lines_dropped_total"

// logToPipe returns the reading end of the standard error of a node's next run.
func logToPipe(t *testing.T, node *harness.Node) *os.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "stderr")
	harness.Check(t, syscall.Mkfifo(path, 0o600))
	node.Wrapper = []string{"sh", "-c", `exec "$@" 2>"$0"`, path}
	node.Launch()
	pipe, err := os.Open(path)
	harness.Check(t, err)
	t.Cleanup(func() { _ = pipe.Close() })
	harness.Eventually(t, func() error { return node.TryRequest(t.Context(), http.MethodGet, "/health/ready", "", nil) })
	return pipe
}

// logUntilDropped has the node log refused connections, whose long vhost it quotes, until it has dropped some lines.
func logUntilDropped(t *testing.T, node *harness.Node) {
	t.Helper()
	address := "amqp://guest:guest@" + node.AMQPAddress + "/" + strings.Repeat("%01", 250)
	harness.Eventually(t, func() error {
		for range 100 {
			ended := make(chan error, 1)
			go func() { ended <- client.Failure(amqp091.Dial(address)) }()
			if harness.Await(t, "the node's answer", ended) == nil {
				t.Fatal("a vhost that does not exist was opened")
			}
		}
		if node.Scrape("/metrics")[droppedLines] == 0 {
			return fmt.Errorf("%s has dropped no line", node.Name)
		}
		return nil
	})
}

func expectService(t *testing.T, node *harness.Node) {
	t.Helper()
	declare(t, node, "orders", nil, "one")
	client.Open(t, node.URL()).ExpectContents("orders", "one")
}

func TestStalledLogStopsNothingAndKeepsTheLastWords(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, calm...)
	node, via := cluster.Nodes[2], cluster.Nodes[0]
	node.Stop()
	pipe := logToPipe(t, node)
	logUntilDropped(t, node)
	expectService(t, node)
	counted := node.Scrape("/metrics")[droppedLines]

	run(t, via, "node forget "+node.Name+" --accept-loss")
	log, err := io.ReadAll(pipe)
	harness.Check(t, err)
	harness.Equal(t, "exit status", node.AwaitExit(), 1)
	harness.Match(t, "the log's end", string(log[len(log)-300:]), "…\nwarren: the cluster has forgotten node 'n3'…")
	reported := 0
	for _, notice := range regexp.MustCompile(`log lines were dropped.* lines=(\d+)\n`).FindAllSubmatch(log, -1) {
		count, err := strconv.Atoi(string(notice[1]))
		harness.Check(t, err)
		reported += count
	}
	if float64(reported) < counted {
		t.Errorf("the log reports %d dropped lines, and the metric had %v before", reported, counted)
	}
}

func TestNodeStopsThoughNobodyReadsItsLog(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, "n1")
	logToPipe(t, node)
	logUntilDropped(t, node)
	node.Stop()
}

func TestNodeOutlivesTheReaderOfItsLog(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, "n1")
	harness.Check(t, logToPipe(t, node).Close())
	logUntilDropped(t, node)
	expectService(t, node)
	node.Stop()
}
