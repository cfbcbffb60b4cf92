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

type noOptions struct{}

// withOptions is withBody for Warren's own operations.
func withOptions[T any](handle func(*call, T) (any, error)) handler {
	return func(c *call) (any, error) {
		var body T
		if err := c.decodeExactly(&body); err != nil {
			return nil, err
		}
		return handle(c, body)
	}
}

// decodeExactly refuses whatever decode would ignore, since a misspelt or misplaced dry_run must not start the real thing.
func (c *call) decodeExactly(into any) error {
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

func promote(c *call, body schema.Promote) (any, error) {
	return c.Operator.Promote(c.ctx, schema.QueueName{Vhost: c.vhost(), Name: c.name(), Part: body.Part}, body.AcceptLoss)
}

func move(c *call, body schema.MoveTo) (any, error) {
	return accepted, c.Operator.Move(c.ctx, schema.QueueName{Vhost: c.vhost(), Name: c.name(), Part: body.Part}, body.Node)
}

func cancelMove(c *call, _ noOptions) (any, error) {
	return noContent, c.Operator.CancelMove(c.ctx, c.vhost(), c.name())
}

func moves(c *call) ([]schema.Move, error) { return c.Reporter.Moves(c.ctx) }

func cancelMoves(c *call, _ noOptions) (any, error) {
	return noContent, c.Operator.CancelMoves(c.ctx)
}

func rebalance(c *call, body schema.Rebalance) (any, error) {
	return c.Operator.Rebalance(c.ctx, body.DryRun)
}

// rebalanceQueues is RabbitMQ's route, which tells no plan.
func rebalanceQueues(c *call) (any, error) {
	_, err := c.Operator.Rebalance(c.ctx, false)
	return noContent, err
}

func drain(c *call, _ noOptions) (any, error) {
	return accepted, c.Operator.Drain(c.ctx, c.name(), true)
}

func resume(c *call, _ noOptions) (any, error) {
	return noContent, c.Operator.Drain(c.ctx, c.name(), false)
}

func forget(c *call, body schema.Forget) (any, error) {
	return c.Operator.Forget(c.ctx, c.name(), body.AcceptLoss)
}
