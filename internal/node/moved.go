package node

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/warrenmq/warren/internal/cluster/peer"
)

// checkOriginal refuses a copy of a running node that advertises that node's address. It belongs before the cluster port opens.
func (p *process) checkOriginal(ctx context.Context) error {
	if p.settings.Advertise == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	if welcome, err := peer.Ask(ctx, p.security, p.settings.Advertise, nil); err == nil && welcome.Node == p.directory.Node {
		return fmt.Errorf("node '%s' is already running at %s, so %s is a copy of its data directory; stop that node, or give the copy another --advertise",
			p.directory.Name, p.settings.Advertise, p.settings.DataDirectory)
	}
	return nil
}

// withFormerAddresses keeps a node whose address has changed from dialling those in its catalog: see peer.Former.
func (p *process) withFormerAddresses(membership peer.Membership) peer.Membership {
	d, saver := p.directory, p.loop.NewWorker()
	membership.Former = d.Former
	membership.Seeds = func(ctx context.Context) []string {
		addresses, _ := p.joinAddresses(ctx) // it is asked again
		return addresses
	}
	membership.Moved = func(former peer.Former) {
		saver.Submit(func() {
			d.Former = former
			if err := d.withReserve(d.save); err != nil {
				p.log.Error("cannot record the cluster's former addresses", "error", err)
			}
		}, func() {})
	}

	listed := peer.Former(p.core.Consensus.Addresses())
	switch was := listed[d.Node]; {
	case was != "" && was != p.advertised && len(listed) > 1:
		p.log.Info("this node's address has changed; it looks for the other members through --join", "from", was, "to", p.advertised)
		membership.Former = listed
		if !p.joins() {
			membership.Seeds = func(context.Context) []string {
				if p.reporter.Serving() {
					return nil // the members that have found it are its cluster
				}
				return slices.Collect(maps.Values(listed))
			}
		}
	case d.Former[d.Node] == p.advertised:
		membership.Former = nil
	}
	if !maps.Equal(membership.Former, d.Former) {
		membership.Moved(membership.Former)
	}
	return membership
}
