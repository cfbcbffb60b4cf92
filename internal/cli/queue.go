package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/admin/schema"
)

func newQueueCommand() *cobra.Command {
	return newGroup("queue", "Look at queues, declare or move one, and rescue one that is down",
		newQueueListCommand(), newQueueShowCommand(), newQueueDeclareCommand(), newQueueMoveCommand(), newQueuePromoteCommand())
}

func newQueueListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List queues, with their nodes and depths",
		Args:  noArguments,
	}
	vhost := cmd.Flags().String("vhost", "", "list only this virtual host (default: all)")
	return reporting(cmd, func(cmd *cobra.Command, _ []string) (report, error) {
		queues, err := fetchQueues(cmd, *vhost)
		if err != nil {
			return report{}, err
		}
		documents := make([]queueDocument, 0, len(queues))
		var table textTable
		table.add("VHOST", "NAME", "NODE", "STATE", "READY", "UNACKED", "CONSUMERS", "FEATURES", "COPIES")
		for _, queue := range queues {
			document := newQueueDocument(queue)
			documents = append(documents, document)
			table.add(queue.Vhost, queue.Name, queue.Node, queue.State, formatKnown(document.Ready),
				formatKnown(document.Unacknowledged), formatKnown(document.Consumers), queueFeatures(queue), summarizeCopies(queue))
		}
		return report{documents, table.String()}, nil
	})
}

func newQueueShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show NAME",
		Short: "Show one queue",
		Args:  oneQueue,
	}
	vhost := cmd.Flags().String("vhost", "/", "the queue's virtual host")
	return reporting(cmd, func(cmd *cobra.Command, args []string) (report, error) {
		var queue schema.Queue
		if err := onQueue(cmd, *vhost, args[0], func(path string) error { return getJSON(cmd, "/api"+path, &queue) }); err != nil {
			return report{}, err
		}
		document := newQueueDocument(queue)
		return report{document, describeQueue(document)}, nil
	})
}

var oneQueue = oneArgument("the name of one queue")

// onQueue makes a call with a queue's path, and explains a miss.
func onQueue(cmd *cobra.Command, vhost, name string, call func(path string) error) error {
	if vhost == "" {
		return errors.New("--vhost is empty; name a virtual host, such as /")
	}
	err := call("/queues/" + pathSegment(vhost) + "/" + pathSegment(name))
	if !errors.Is(err, errNotFound) {
		return err
	}
	switch others := vhostsWith(cmd, name); len(others) {
	case 0:
		return fmt.Errorf("no queue %q in vhost %q; 'warren queue list' shows those that exist", name, vhost)
	case 1:
		return fmt.Errorf("no queue %q in vhost %q, but vhost %s has one; add --vhost %[3]s", name, vhost, others[0])
	default:
		return fmt.Errorf("no queue %q in vhost %q, but each of these has one: %s; choose with --vhost", name, vhost, english.WordSeries(others, "and"))
	}
}

// vhostsWith quotes the first few of the user's vhosts that have a queue of some name.
func vhostsWith(cmd *cobra.Command, name string) (quoted []string) {
	const most = 10
	queues, _ := fetchQueues(cmd, "") // the miss is worth reporting without the hint
	for _, queue := range queues {
		if queue.Name == name {
			quoted = append(quoted, strconv.Quote(queue.Vhost))
		}
	}
	if len(quoted) > most {
		quoted = append(quoted[:most], fmt.Sprint(len(quoted)-most, " more"))
	}
	return quoted
}

// fetchQueues returns the queues of vhost, or of all if it is empty, in order.
func fetchQueues(cmd *cobra.Command, vhost string) ([]schema.Queue, error) {
	path := "/api/queues"
	if vhost != "" {
		path += "/" + pathSegment(vhost)
	}
	var queues []schema.Queue
	err := getJSON(cmd, path, &queues)
	if vhost != "" && errors.Is(err, errNotFound) {
		return nil, fmt.Errorf("no vhost %q; leave out --vhost to list the queues of all", vhost)
	}
	slices.SortFunc(queues, func(a, b schema.Queue) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name))
	})
	return queues, err
}

// pathSegment also escapes the names "." and "..", which a server would resolve.
func pathSegment(name string) string {
	if name == "." || name == ".." {
		return strings.Repeat("%2E", len(name))
	}
	return url.PathEscape(name)
}

// queueDocument is the API's queue with null for each count that is unknown,
// so that no script takes a queue that is down for an empty one.
type queueDocument struct {
	schema.Queue
	Messages       *uint64 `json:"messages"`
	Ready          *uint64 `json:"messages_ready"`
	Unacknowledged *uint64 `json:"messages_unacknowledged"`
	Consumers      *int    `json:"consumers"`
}

func newQueueDocument(queue schema.Queue) queueDocument {
	if queue.State == schema.QueueDown {
		return queueDocument{Queue: queue}
	}
	return queueDocument{queue, &queue.Messages, &queue.Ready, &queue.Unacknowledged, &queue.Consumers}
}

func formatKnown[T int | uint64](count *T) string {
	if count == nil {
		return unknownValue
	}
	return fmt.Sprint(*count)
}

func queueFeatures(queue schema.Queue) string {
	features := "transient"
	if queue.Durable {
		features = "durable"
	}
	if queue.Exclusive {
		features += ",exclusive"
	}
	if queue.AutoDelete {
		features += ",auto-delete"
	}
	if len(queue.Parts) > 0 {
		features += fmt.Sprintf(",%d-parts", len(queue.Parts))
	}
	return features
}

func describeQueue(document queueDocument) string {
	queue := document.Queue
	state := queue.State
	switch queue.State {
	case schema.QueueDown:
		state += fmt.Sprintf(" (counts are unknown until node %s is back)", queue.Node)
	case schema.QueuePartial:
		state += " (the counts leave out the parts that are down)"
	}
	var table textTable
	table.add("Name", queue.Name)
	table.add("Vhost", queue.Vhost)
	table.add("State", state)
	table.add("Node", queue.Node)
	table.add("Members", listOrNone(queue.Members))
	table.add("Online", listOrNone(queue.Online))
	if queue.ReplicationFactor > 0 {
		table.add("Factor", fmt.Sprintf("%d; a confirm needs %d in sync", queue.ReplicationFactor, queue.MinCopies))
	}
	for _, held := range queue.Copies {
		table.add("Copy", held.Node+": "+describeCopy(held))
	}
	for _, move := range queue.Moves {
		table.add("Move", fmt.Sprintf("%sto %s: %s, %s", partOf(move.Part), move.To, move.State, gauge{}.stage([]schema.Move{move}).text))
	}
	table.add("Type", queue.Type)
	table.add("Features", queueFeatures(queue))
	table.add("Messages", formatKnown(document.Messages))
	table.add("Ready", formatKnown(document.Ready))
	table.add("Unacked", formatKnown(document.Unacknowledged))
	if queue.Held > 0 {
		table.add("Held", fmt.Sprintf("%d, which wait for the queue on %s", queue.Held, joinEach(queue.Holders, ", ", func(holder schema.Holder) string {
			return fmt.Sprintf("%s (%d)", holder.Node, holder.Messages)
		})))
	}
	if len(queue.AbsentHolders) > 0 {
		table.add("Held, not counted", "on "+strings.Join(queue.AbsentHolders, ", ")+", which did not answer")
	}
	if queue.Damaged > 0 {
		table.add("Damaged", fmt.Sprintf("%d, which wait for another copy, or for 'warren queue promote --accept-loss'", queue.Damaged))
	}
	if len(queue.Awaited) > 0 {
		table.add("Waits for", strings.Join(queue.Awaited, ", ")+", which may have confirmed messages that the queue lacks")
	}
	table.add("Consumers", formatKnown(document.Consumers))
	table.add("Failed publishes", strconv.FormatUint(queue.PublishFailed, 10))
	for _, key := range slices.Sorted(maps.Keys(queue.Arguments)) {
		table.add("Argument", key+" = "+compactJSON(queue.Arguments[key]))
	}
	return table.String() + describeParts(queue.Parts)
}

// partOf begins a phrase about a part, or is empty for part 0.
func partOf(number int) string {
	if number == 0 {
		return ""
	}
	return fmt.Sprintf("part %d ", number)
}

func describeParts(parts []schema.Queue) string {
	if len(parts) == 0 {
		return ""
	}
	var table textTable
	table.add("PART", "NODE", "STATE", "READY", "UNACKED", "COPIES", "ACTIVE CONSUMER")
	for _, part := range parts {
		document, state := newQueueDocument(part), part.State
		if part.Waits && state == schema.QueueRunning {
			state = "waits for older parts"
		}
		table.add(strconv.Itoa(part.Part), part.Node, state, formatKnown(document.Ready), formatKnown(document.Unacknowledged), summarizeCopies(part), cmp.Or(part.ActiveConsumer, "-"))
	}
	return "\n" + table.String()
}

// summarizeCopies lists the members, and says what is wrong with each that is not in sync and reachable.
func summarizeCopies(queue schema.Queue) string {
	if len(queue.Copies) == 0 {
		return strings.Join(queue.Members, ",")
	}
	return joinEach(queue.Copies, ",", func(held schema.Copy) string {
		switch {
		case held.State == "owner" || held.State == "in-sync":
			return held.Node
		case held.RepairPercent != nil:
			return fmt.Sprintf("%s(%d%%)", held.Node, *held.RepairPercent)
		}
		return held.Node + "(" + held.State + ")"
	})
}

func describeCopy(held schema.Copy) string {
	text := held.State
	switch {
	case held.State == "owner":
		return text
	case held.RepairPercent != nil:
		text += fmt.Sprintf(", %d%% copied", *held.RepairPercent)
	case held.State != "in-sync" && held.InSync:
		text += ", holds every confirmed message"
	case !held.InSync:
		text += ", out of sync"
	}
	if held.Lag != nil {
		text += fmt.Sprintf(", lag %d messages", *held.Lag)
	}
	return text
}
