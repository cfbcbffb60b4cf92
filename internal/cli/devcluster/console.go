package devcluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
)

// Help lists the commands that Run takes on its input.
const Help = `  kill N    end node N at once, as a crash would
  start N   start node N again, with its data
  add       start one more node
  status    list the nodes
  help      list these commands
  quit      stop the cluster, as Ctrl-C does`

func (c *cluster) welcome() {
	fate := "kept"
	if c.options.Directory == "" {
		fate = "removed at the end"
	}
	c.say("")
	c.printNodes()
	c.say("\nData and logs are in %s (%s).", c.directory.path, fate)
	c.say("Each HTTP address has the dashboard; log in as guest, with the password guest.")
	c.say("Point an AMQP client at any node, or try this in another terminal:\n")
	c.say("  warren cluster status --url %s\n", c.nodes[0].httpURL())
	c.say("The cluster is ready. Type kill N, start N, add, status, help or quit.")
}

func (c *cluster) printNodes() {
	table := tabwriter.NewWriter(c.output, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "NODE\tSTATE\tPID\tAMQP\tHTTP")
	for _, n := range c.nodes {
		pid := "-"
		if n.process != nil {
			pid = strconv.Itoa(n.process.command.Process.Pid)
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", n.name, n.state, pid, n.amqpURL(), n.httpURL())
	}
	_ = table.Flush()
}

// converse obeys commands and reports events, until it is time to stop.
func (c *cluster) converse(ctx context.Context, input io.Reader) {
	lines := readCommands(ctx, input)
	for {
		select {
		case <-ctx.Done():
			return
		case e := <-c.events:
			c.report(e)
		case line, open := <-lines:
			if !open {
				lines = nil
				c.say("The input is closed; the cluster runs until Ctrl-C or SIGTERM.")
			} else if err := c.obey(ctx, line); errors.Is(err, errQuit) {
				return
			} else if err != nil {
				c.say("%v", err)
			}
		}
	}
}

func (c *cluster) report(e event) {
	n := e.node
	if e.process != n.process {
		return // That process was killed on request, and answered for then.
	}
	if err := c.apply(e); err != nil {
		c.say("%v", err)
	}
	if e.ready {
		c.say("%s is ready: %s %s", n.name, n.amqpURL(), n.httpURL())
	} else {
		c.say("Its log is %s; 'start %d' starts it again.", c.logPath(n), n.number)
	}
}

var errQuit = errors.New("quit")

func (c *cluster) obey(ctx context.Context, line string) error {
	words := strings.Fields(strings.ToLower(line))
	if len(words) == 0 {
		return nil
	}
	verb, arguments := words[0], words[1:]
	if len(arguments) > 0 && slices.Contains([]string{"add", "status", "help", "quit", "exit"}, verb) {
		return fmt.Errorf("'%s' takes nothing after it", verb)
	}
	switch verb {
	case "kill", "start":
		n, err := c.namedNode(verb, arguments)
		if err != nil {
			return err
		}
		if verb == "kill" {
			return c.kill(n)
		}
		return c.start(ctx, n)
	case "add":
		if err := c.options.check(len(c.nodes) + 1); err != nil {
			return fmt.Errorf("cannot add a node: %w", err)
		}
		return c.start(ctx, c.appendNode())
	case "status":
		c.printNodes()
	case "help":
		c.say("%s", Help)
	case "quit", "exit":
		return errQuit
	default:
		return fmt.Errorf("unknown command %.40q; type kill N, start N, add, status, help or quit", verb)
	}
	return nil
}

func (c *cluster) namedNode(verb string, arguments []string) (*node, error) {
	if len(arguments) != 1 {
		return nil, fmt.Errorf("'%s' takes one node, as in '%[1]s 1' or '%[1]s n1'", verb)
	}
	number, err := strconv.Atoi(strings.TrimPrefix(arguments[0], "n"))
	if err != nil || number < 1 || number > len(c.nodes) {
		return nil, fmt.Errorf("there is no node %.40q; the last is n%d, and 'add' makes another", arguments[0], len(c.nodes))
	}
	return c.nodes[number-1], nil
}

func (c *cluster) kill(n *node) error {
	if n.state == stopped {
		return fmt.Errorf("%s is already stopped; 'start %d' starts it", n.name, n.number)
	}
	if remaining := halt(syscall.SIGKILL, n); len(remaining) > 0 {
		return fmt.Errorf("%s is still there %s after SIGKILL; its disk may be stuck", n.name, stopPatience)
	}
	c.say("%s was killed.", n.name)
	return nil
}

// start does not wait for the node, which may need others started first.
func (c *cluster) start(ctx context.Context, n *node) error {
	if n.state != stopped {
		return fmt.Errorf("%s is already %s", n.name, n.state)
	}
	if err := c.launch(ctx, n, 1); err != nil {
		return err
	}
	if absent := c.namesIn(stopped); len(absent) > 0 {
		c.say("%s is starting. It needs a majority of the voters; still stopped: %s.", n.name, strings.Join(absent, ", "))
	} else {
		c.say("%s is starting.", n.name)
	}
	return nil
}

// readCommands closes its channel at the end of the input.
func readCommands(ctx context.Context, input io.Reader) <-chan string {
	// A background job that reads its terminal is suspended. With the signal
	// ignored it gets EIO instead, until it is in the foreground again.
	signal.Ignore(syscall.SIGTTIN)
	const backgroundInterval = 250 * time.Millisecond

	lines := make(chan string)
	go func() {
		reader := bufio.NewReader(input)
		for ctx.Err() == nil {
			line, err := readLine(reader)
			if errors.Is(err, syscall.EIO) {
				time.Sleep(backgroundInterval)
				continue
			}
			if err != nil {
				close(lines)
				return
			}
			select {
			case lines <- line:
			case <-ctx.Done():
			}
		}
	}()
	return lines
}
