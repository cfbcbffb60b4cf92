package schema

import "testing"

func TestSummaryNamesEachProblem(t *testing.T) {
	s := Status{Nodes: 3, Voters: 3, Queues: 2, NodesNotRunning: make([]AbsentNode, 2), DiskAlarms: []string{"n1"}, QueuesDown: make([]DownQueue, 1)}
	s.MemoryAlarms, s.QueuesStalled = []string{"n1"}, 1
	const want = "The cluster needs attention: there is no leader, so topology changes fail until a majority of the voters is back; " +
		"2 of 3 nodes are not running; 1 of 3 nodes is low on disk space; 1 of 3 nodes is low on memory; " +
		"1 of 2 queues is down; 1 of 2 queues is stalled until a copy or the majority is back."
	if s.Conclude(); s.Healthy || s.Summary != want {
		t.Errorf("got %v and %q", s.Healthy, s.Summary)
	}
}
