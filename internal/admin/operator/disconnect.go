package operator

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/admin/schema"
	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/broker"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// Disconnect closes connections for a reason, and lists them. If a user is named, it closes only that user's.
// It fails if a node that may have more of them is silent, though the others have then closed theirs.
func (o *Operator) Disconnect(ctx context.Context, filter report.Filter, reason, onlyOf string) ([]schema.Connection, error) {
	var alive []ident.Node
	question := report.Question{Filter: filter, Connections: true, Order: report.Order{Reason: reason, OnlyOf: onlyOf}}
	v, err := o.options.Reporter.Look(ctx, question, func(c *catalog.Catalog) {
		for _, member := range c.Members() {
			if member.Health.Alive() && !o.options.Consensus.Contact(member.ID).Refused {
				alive = append(alive, member.ID)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	var silent []string
	for _, node := range alive {
		if v.Shares[node] == nil {
			silent = append(silent, "node '"+v.Names[node]+"'")
		}
	}
	found := v.Connections()
	if len(silent) > 0 && (filter.Name == "" || len(found) == 0) {
		return nil, fmt.Errorf("%s did not answer, so a connection there may still be open", strings.Join(silent, " and "))
	}
	return found, nil
}

// Obey is for report.Options. It closes none of the clients if some are not to be closed.
func Obey(order report.Order, clients []*broker.Client) func(*broker.Client) {
	if order.Reason == "" || order.OnlyOf != "" && slices.ContainsFunc(clients, func(c *broker.Client) bool { return c.User() != order.OnlyOf }) {
		return func(*broker.Client) {}
	}
	return func(c *broker.Client) { c.Disconnect(order.Reason) }
}
