package devcluster

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

const (
	probeInterval = 50 * time.Millisecond
	probeTimeout  = 5 * time.Second
	probeLimit    = 1 << 20
)

// settled says whether, in the view of the node called name, that node and at
// least expected nodes in all are running, and have the votes they will get.
// An open port is not enough: until then, one kill could take the only voter.
func settled(view []schema.Node, name string, expected int) bool {
	var self schema.Node
	var running, voters int
	var led bool
	for _, member := range view {
		if member.Name == name {
			self = member
		}
		if member.Running {
			running++
		}
		if votes(member) {
			voters++
		}
		led = led || member.Role == "leader"
	}
	return led && self.Running && (votes(self) || voters >= catalog.MaxVoters) &&
		running >= expected && voters >= min(expected, catalog.MaxVoters)
}

func votes(member schema.Node) bool {
	return member.Role == "leader" || member.Role == "voter"
}

// awaitSettled returns false if the process or the context ends first. It has
// no deadline, as a node without a majority waits for the user to start others.
func awaitSettled(ctx context.Context, n *node, p *process, expected int) bool {
	for ticks := time.Tick(probeInterval); ; {
		select {
		case <-ticks:
		case <-p.exited:
			return false
		case <-ctx.Done():
			return false
		}
		if !p.serving.Load() {
			continue
		}
		if view, err := fetchView(ctx, n.httpURL()); err == nil && settled(view, n.name, expected) {
			return true
		}
	}
}

func fetchView(ctx context.Context, nodeURL string) ([]schema.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, nodeURL+"/api/nodes", nil)
	if err != nil {
		return nil, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	var view []schema.Node
	err = json.NewDecoder(io.LimitReader(response.Body, probeLimit)).Decode(&view)
	return view, err
}
