package dashboard

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"

	"github.com/warrenmq/warren/internal/admin/schema"
)

const mapRows, shownEvents = "40", 12

var overviewPage = page{name: "overview", section: "Overview", keys: []string{"search", "page", "open"}, load: loadOverview}

type overview struct {
	schema.Overview
	// Status is nil for a user who may not monitor the cluster.
	Status *schema.Status
	Events []schema.Event
	Queues schema.Page[schema.Queue]
	Nodes  []column
	Rows   []row
}

// A column of the map is a node. Its Risk is nil unless it runs, and the user may know.
type column struct {
	Name, State string
	Risk        *schema.Risk
}

type row struct {
	*schema.Queue
	Cells []cell
	// Key names a partitioned queue in the query, and Open says that its parts follow.
	Key  string
	Open bool
}

// A cell is a queue's copy on a node. Its Mark is empty if there is none. Count is the parts that the node owns, if several.
type cell struct {
	Mark, Words, Progress string
	Count                 int
}

func loadOverview(v *visit) (any, error) {
	o := &overview{}
	// The queues in trouble come first, so the first page has all that matters.
	query := url.Values{"sort": {"risk"}, "name": {v.Query("search")}, "page": {v.Query("page")}, "page_size": {mapRows}}
	if err := cmp.Or(v.get(address("/api/warren/queues", query), &o.Queues), v.get("/api/overview", &o.Overview)); err != nil {
		return nil, err
	}
	if v.User.Monitors() {
		if err := cmp.Or(v.get("/api/warren/status?brief=true", &o.Status), v.get("/api/warren/events", &o.Events)); err != nil {
			return nil, err
		}
		o.Events = o.Events[:min(len(o.Events), shownEvents)]
	}
	o.Nodes = columns(o.Status, o.Queues.Items)
	// Within the page they keep their places, so that a failover can be watched.
	slices.SortFunc(o.Queues.Items, func(a, b schema.Queue) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Vhost, b.Vhost))
	})
	for i := range o.Queues.Items {
		queue := &o.Queues.Items[i]
		key := url.QueryEscape(queue.Vhost) + "/" + queue.Name
		o.Rows = append(o.Rows, row{queue, o.cells(queue), key, key == v.Query("open")})
		for j := 0; j < len(queue.Parts) && key == v.Query("open"); j++ {
			o.Rows = append(o.Rows, row{Queue: &queue.Parts[j], Cells: o.cells(&queue.Parts[j])})
		}
	}
	return o, nil
}

func (o *overview) cells(queue *schema.Queue) (cells []cell) {
	for _, node := range o.Nodes {
		cells = append(cells, cellOf(queue, node.Name))
	}
	return cells
}

func columns(status *schema.Status, queues []schema.Queue) (all []column) {
	if status != nil {
		for i, risk := range status.Risks {
			all = append(all, column{risk.Node, "running", &status.Risks[i]})
		}
		for _, node := range status.NodesNotRunning {
			all = append(all, column{Name: node.Name, State: node.State})
		}
	}
	for _, queue := range queues {
		for _, name := range queue.Members {
			if !slices.ContainsFunc(all, func(c column) bool { return c.Name == name }) {
				all = append(all, column{Name: name})
			}
		}
	}
	slices.SortFunc(all, func(a, b column) int { return schema.CompareNodes(a.Name, b.Name) })
	return all
}

// marks are in the order in which they stand for a node's several parts of a queue.
var marks = []string{"down", "unreachable", "catching-up", "owner", "in-sync"}

func cellOfParts(parts []schema.Queue, node string) (joined cell) {
	owned, stored := 0, 0
	for i := range parts {
		c := cellOf(&parts[i], node)
		if c.Mark == "" {
			continue
		} else if stored++; parts[i].Node == node {
			owned++
		}
		if joined.Mark == "" || slices.Index(marks, c.Mark) < slices.Index(marks, joined.Mark) {
			joined = c
		}
	}
	if joined.Words = fmt.Sprintf("%s; owns %d of its %s here", joined.Words, owned, plural(stored, "part")); owned > 1 && joined.Mark == "owner" {
		joined.Count = owned
	} else if stored == 0 {
		return cell{}
	}
	return joined
}

func cellOf(queue *schema.Queue, node string) cell {
	if len(queue.Parts) > 0 {
		return cellOfParts(queue.Parts, node)
	}
	at := slices.IndexFunc(queue.Copies, func(c schema.Copy) bool { return c.Node == node })
	switch {
	case queue.Node == node && queue.State == schema.QueueDown:
		return cell{Mark: "down", Words: "down"}
	case queue.Node == node && queue.State == schema.QueueStalled:
		return cell{Mark: "down", Words: "stalled without a majority"}
	case queue.Node == node:
		return cell{Mark: "owner", Words: "owner"}
	case at < 0:
		return cell{}
	}
	switch held := queue.Copies[at]; {
	case held.State == "unreachable":
		return cell{Mark: "unreachable", Words: "copy out of reach"}
	case held.InSync:
		return cell{Mark: "in-sync", Words: "copy in sync"}
	case held.RepairPercent != nil:
		return cell{Mark: "catching-up", Words: "copy catching up", Progress: fmt.Sprintf("%d%%", *held.RepairPercent)}
	default:
		return cell{Mark: "catching-up", Words: "copy waiting to catch up"}
	}
}

// Tone says how bad things are.
func (o *overview) Tone() string {
	switch {
	case o.Status.Healthy:
		return "good"
	case len(o.Status.QueuesDown)+len(o.Status.QueuesBelowMinimum) > 0 || o.Status.Leader == nil:
		return "bad"
	default:
		return "warning"
	}
}
