package httpapi

import (
	"net/http"

	"github.com/warrenmq/warren/internal/management"
)

// accepted answers what the cluster goes on with by itself.
const accepted = status(http.StatusAccepted)

func promote(c *call) (any, error) {
	var body management.Promote
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	return c.Reporter.Promote(c.ctx, c.vhost(), c.name(), body.AcceptLoss)
}

func move(c *call) (any, error) {
	var body management.MoveTo
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	return accepted, c.Reporter.Move(c.ctx, c.vhost(), c.name(), body.Node)
}

func cancelMove(c *call) (any, error) {
	return noContent, c.Reporter.CancelMove(c.ctx, c.vhost(), c.name())
}

func moves(c *call) (any, error) {
	all, err := c.Reporter.Moves(c.ctx)
	return list(c, all, err)
}

func cancelMoves(c *call) (any, error) { return noContent, c.Reporter.CancelMoves(c.ctx) }

func rebalance(c *call) (any, error) {
	var body management.Rebalance
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	return c.Reporter.Rebalance(c.ctx, body.DryRun)
}

// rebalanceQueues is RabbitMQ's route, which tells no plan.
func rebalanceQueues(c *call) (any, error) {
	_, err := c.Reporter.Rebalance(c.ctx, false)
	return noContent, err
}

func drain(c *call) (any, error)  { return accepted, c.Reporter.Drain(c.ctx, c.name(), true) }
func resume(c *call) (any, error) { return noContent, c.Reporter.Drain(c.ctx, c.name(), false) }

func forget(c *call) (any, error) {
	var body management.Forget
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	return c.Reporter.Forget(c.ctx, c.name(), body.AcceptLoss)
}
