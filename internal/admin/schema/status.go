package schema

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// Status answers GET /api/warren/status: whether all is well, and what is not.
type Status struct {
	Healthy bool    `json:"healthy"`
	Summary string  `json:"summary"`
	Leader  *string `json:"leader"`
	Nodes   int     `json:"nodes"`
	Voters  int     `json:"voters"`
	Queues  int     `json:"queues"`
	// FurtherParts counts those of partitioned queues beyond the first of each. The lists and counts of trouble have each part by itself.
	FurtherParts    int          `json:"further_parts,omitempty"`
	NodesNotRunning []AbsentNode `json:"nodes_not_running"`
	DiskAlarms      []string     `json:"disk_alarms"`
	MemoryAlarms    []string     `json:"memory_alarms"`
	QueuesDown      []DownQueue  `json:"queues_down"`
	// QueuesStalled counts those that wait for a copy which cannot be dropped without a majority.
	QueuesStalled int `json:"queues_stalled"`
	// QueuesShort counts the running queues that have fewer copies online than their factor and the nodes allow.
	QueuesShort int `json:"queues_short_of_copies"`
	// QueuesBelowMinimum run with too few copies online to take publishes.
	QueuesBelowMinimum []QueueName   `json:"queues_below_minimum"`
	NodesDrained       []DrainedNode `json:"nodes_drained"`
	Risks              []Risk        `json:"risks"`
	// Forgotten counts the nodes that have left for good, and whose names no other has taken.
	Forgotten int `json:"-"`
}

// AbsentNode is a member that does not serve.
type AbsentNode struct {
	Name  string `json:"name"`
	State string `json:"state"`
}

// DownQueue waits for its Node.
type DownQueue struct {
	QueueName
	Node string `json:"node"`
}

// DrainedNode has the Queues that still have a copy on it.
type DrainedNode struct {
	Name     string      `json:"name"`
	Queues   []QueueName `json:"queues"`
	Obstacle string      `json:"obstacle,omitempty"`
}

// Risk is what the death of a running node would do now.
type Risk struct {
	Node string `json:"node"`
	// Down counts the queues that would be down or gone, and Examples names the first few.
	Down     int         `json:"down"`
	Examples []QueueName `json:"examples"`
	// Deleted counts those of them that would not return with the node, since they are not durable.
	Deleted int `json:"deleted"`
	// Waiting counts the others that would take no publishes until a copy is rebuilt.
	Waiting int `json:"waiting"`
	// Majority says that the voters would lose theirs, so that no queue could fail over.
	Majority bool `json:"majority"`
}

// FewVoters words the risk of a cluster that is large enough to outlive a voter and would not, or is empty.
func FewVoters(voters, members int) string {
	const enough = 3
	if voters >= enough || members < enough {
		return ""
	}
	return fmt.Sprintf("the cluster has only %s, and loses its majority if one fails", english.Plural(voters, "voter", ""))
}

// TwoVoters words the risk of a cluster of two.
const TwoVoters = "the cluster has only 2 voters, and loses its majority if one fails; add a node or a witness"

// Conclude sets Healthy and Summary from the rest.
func (s *Status) Conclude() {
	var problems []string
	if s.Leader == nil {
		problems = append(problems, "there is no leader, so topology changes fail until a majority of the voters is back")
	}
	nodes, queues := english.Plural(s.Nodes, "node", ""), english.Plural(s.Queues, "queue", "")
	if s.FurtherParts > 0 {
		queues = fmt.Sprint(s.Queues+s.FurtherParts, " queues and parts")
	}
	count := func(some int, all, trouble string) {
		if some > 0 {
			problems = append(problems, fmt.Sprintf("%d of %s %s %s", some, all, english.PluralWord(some, "is", "are"), trouble))
		}
	}
	count(len(s.NodesNotRunning), nodes, "not running")
	count(len(s.DiskAlarms), nodes, "low on disk space")
	count(len(s.MemoryAlarms), nodes, "low on memory")
	count(len(s.QueuesDown), queues, "down")
	count(s.QueuesStalled, queues, "stalled until a copy or the majority is back")
	count(s.QueuesShort, queues, "short of copies")
	count(len(s.QueuesBelowMinimum), queues, "below the minimum of copies, so publishes wait")
	if problem := FewVoters(s.Voters, s.Nodes); problem != "" {
		problems = append(problems, problem)
	} else if s.Voters == 2 && s.Forgotten > 0 {
		problems = append(problems, TwoVoters)
	}
	for _, node := range s.NodesDrained {
		if node.Obstacle != "" {
			problems = append(problems, fmt.Sprintf("the drain of '%s' is stuck while %s", node.Name, node.Obstacle))
		}
	}
	s.Healthy, s.Summary = true, "All is well: every node is running and no queue is down."
	if len(problems) > 0 {
		s.Healthy, s.Summary = false, "The cluster needs attention: "+strings.Join(problems, "; ")+"."
	} else if s.Voters == 2 {
		s.Summary += " But " + TwoVoters + "."
	}
}

// Event is an element of GET /api/warren/events.
type Event struct {
	// Time is in Unix milliseconds, by the clock of the node that answers.
	Time int64 `json:"time"`
	// Level is "good", "info" or "warning".
	Level string `json:"level"`
	What  string `json:"what"`
	Cause string `json:"cause"`
	// Queues counts those that it happened to, and Examples names the first few.
	Queues   int         `json:"queues,omitempty"`
	Examples []QueueName `json:"examples,omitempty"`
}
