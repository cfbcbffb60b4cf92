package httpapi

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
)

// accepted answers what the cluster goes on with by itself.
const accepted = status(http.StatusAccepted)

// decodeExactly is decode for Warren's own operations. It refuses whatever it would
// ignore, since a misspelt or misplaced dry_run must not start the real thing.
func decodeExactly[T schema.Promote | schema.MoveTo | schema.Rebalance | schema.Forget | schema.Count | schema.Trial | schema.Policy | struct{}](c *call, into *T) error {
	if c.request.URL.RawQuery != "" {
		return report.Refusal("this route takes no query; its options go in the body, as JSON")
	}
	var body json.RawMessage
	if err := c.decode(&body); err != nil || body == nil {
		return err
	}
	err := definitions.Read(body, into) // it words a wrong type better
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(into)
	}
	if err != nil {
		return report.Refusal("cannot read the body: " + strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// plain carries out an operation that has no options.
func plain(c *call, operate func() error) error {
	if err := decodeExactly(c, &struct{}{}); err != nil {
		return err
	}
	return operate()
}

func promote(c *call) (any, error) {
	var body schema.Promote
	if err := decodeExactly(c, &body); err != nil {
		return nil, err
	}
	return c.Operator.Promote(c.ctx, c.vhost(), c.name(), body.AcceptLoss)
}

func move(c *call) (any, error) {
	var body schema.MoveTo
	if err := decodeExactly(c, &body); err != nil {
		return nil, err
	}
	return accepted, c.Operator.Move(c.ctx, c.vhost(), c.name(), body.Node)
}

func cancelMove(c *call) (any, error) {
	return noContent, plain(c, func() error { return c.Operator.CancelMove(c.ctx, c.vhost(), c.name()) })
}

func moves(c *call) (any, error) {
	all, err := c.Reporter.Moves(c.ctx)
	return list(c, all, err)
}

func cancelMoves(c *call) (any, error) {
	return noContent, plain(c, func() error { return c.Operator.CancelMoves(c.ctx) })
}

func rebalance(c *call) (any, error) {
	var body schema.Rebalance
	if err := decodeExactly(c, &body); err != nil {
		return nil, err
	}
	return c.Operator.Rebalance(c.ctx, body.DryRun)
}

// rebalanceQueues is RabbitMQ's route, which tells no plan.
func rebalanceQueues(c *call) (any, error) {
	_, err := c.Operator.Rebalance(c.ctx, false)
	return noContent, err
}

func drain(c *call) (any, error) {
	return accepted, plain(c, func() error { return c.Operator.Drain(c.ctx, c.name(), true) })
}

func resume(c *call) (any, error) {
	return noContent, plain(c, func() error { return c.Operator.Drain(c.ctx, c.name(), false) })
}

func forget(c *call) (any, error) {
	var body schema.Forget
	if err := decodeExactly(c, &body); err != nil {
		return nil, err
	}
	return c.Operator.Forget(c.ctx, c.name(), body.AcceptLoss)
}
