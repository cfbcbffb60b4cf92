package dashboard

import (
	"cmp"

	"github.com/warrenmq/warren/internal/admin/schema"
)

const shownMoves = 50

var nodesPage = page{
	name: "nodes", section: "Nodes", load: loadNodes,
	actions: map[string]action{
		"drain": {ask: asking("Drain %s? Its copies move to other nodes, and its clients are disconnected.", "node"), run: func(v *visit) (string, error) {
			return say("The drain of %s has begun.", v.Query("node")), v.post(route("/api/warren/nodes/{}/drain", v.Query("node")), nil, nil)
		}},
		"resume": {run: func(v *visit) (string, error) {
			return say("%s is in use again.", v.Query("node")), v.post(route("/api/warren/nodes/{}/resume", v.Query("node")), nil, nil)
		}},
		"plan": {run: func(v *visit) (string, error) {
			var moves []schema.Move
			err := v.post("/api/warren/rebalance", schema.Rebalance{DryRun: true}, &moves)
			v.Result = sumUp(moves)
			return "", err
		}},
		"rebalance": {run: func(v *visit) (string, error) {
			var moves []schema.Move
			err := v.post("/api/warren/rebalance", schema.Rebalance{}, &moves)
			return "The rebalance has begun, with " + plural(len(moves), "move") + ".", err
		}},
		"cancel": {ask: asking("Cancel all moves but a drain’s? What they have copied so far is deleted."), run: func(v *visit) (string, error) {
			return "The moves are cancelled.", v.delete("/api/warren/moves")
		}},
	},
}

// work is a list of moves, of which only the first are shown.
type work struct {
	Moves         []schema.Move
	Count         int
	Bytes, Copied int64
}

func sumUp(moves []schema.Move) work {
	w := work{Moves: moves[:min(len(moves), shownMoves)], Count: len(moves)}
	for _, move := range moves {
		w.Bytes, w.Copied = w.Bytes+move.Bytes, w.Copied+move.Copied
	}
	return w
}

type nodesData struct {
	Nodes  []schema.Node
	Status schema.Status
	Work   work
}

func loadNodes(v *visit) (any, error) {
	data := &nodesData{}
	var moves []schema.Move
	err := cmp.Or(v.get("/api/nodes", &data.Nodes), v.get("/api/warren/status?brief=true", &data.Status), v.get("/api/warren/moves?sort=state", &moves))
	data.Work = sumUp(moves)
	return data, err
}

// Risk is nil for a node that does not run.
func (d *nodesData) Risk(node string) *schema.Risk {
	for i, risk := range d.Status.Risks {
		if risk.Node == node {
			return &d.Status.Risks[i]
		}
	}
	return nil
}
