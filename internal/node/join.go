package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/consensus"
	"github.com/warrenmq/warren/internal/cluster/peer"
	"github.com/warrenmq/warren/internal/node/config"
)

const (
	firstJoinPause = 20 * time.Millisecond
	lastJoinPause  = 500 * time.Millisecond
	surveyTimeout  = time.Second
)

// enterCluster founds or joins a cluster, and records which.
func (p *process) enterCluster(ctx context.Context) (err error) {
	d := p.directory
	if p.joins() {
		if d.Cluster, err = p.join(ctx); err != nil {
			return err
		}
	}
	if d.Cluster == 0 {
		d.Cluster = ident.Cluster(randomID())
		state, err := p.seed()
		if err != nil {
			return err
		}
		if err := consensus.Found(p.catalogDisk, d.Node, state); err != nil {
			return err
		}
	}
	return d.save()
}

// join asks until a cluster accepts this node. It returns 0 if the node is to found one: its address is the
// first, and all the others are in no cluster.
func (p *process) join(ctx context.Context) (ident.Cluster, error) {
	applicant := &peer.Applicant{Node: p.directory.Node, Name: p.directory.Name, Address: p.advertised}
	told, pause := map[string]string{}, firstJoinPause
	tell := func(address, reason string) {
		if pause == lastJoinPause && reason != "" && reason != told[address] && ctx.Err() == nil {
			told[address] = reason
			p.log.Info("waiting to join", "address", address, "reason", reason)
		}
	}
	var records settling
	for ; ; pause = min(2*pause, lastJoinPause) {
		addresses, err := p.joinAddresses(ctx)
		if err != nil {
			tell(p.settings.JoinDNS, err.Error())
		}
		var unattached []ident.Node
		for _, address := range addresses {
			welcome, err := peer.Ask(ctx, p.security, address, applicant)
			switch {
			case errors.Is(err, peer.ErrWrongSecret):
				return 0, wrongSecret(address)
			case welcome.Decision == peer.Accepted:
				return welcome.Cluster, nil
			case welcome.Decision == peer.Refused:
				return 0, fmt.Errorf("cannot join the cluster at %s: %s", address, welcome.Reason)
			case welcome.Decision == peer.NoCluster:
				unattached = append(unattached, welcome.Node)
			case err != nil:
				welcome.Reason = err.Error()
			}
			tell(address, welcome.Reason)
		}
		switch count := len(slices.Compact(slices.Sorted(slices.Values(unattached)))); {
		case len(unattached) < max(len(addresses), 1):
			records = settling{}
		case unattached[0] != applicant.Node:
			records = settling{}
			tell("", "no listed node is in a cluster; the one at "+addresses[0]+" founds it if it is the first in its own list too")
		case p.settings.JoinDNS == "" || p.settings.JoinDNSNodes > 0 && count >= p.settings.JoinDNSNodes:
			return 0, nil
		case p.settings.JoinDNSNodes > 0:
			tell(p.settings.JoinDNS, fmt.Sprintf("it lists %d of the %d nodes that a new cluster waits for", count, p.settings.JoinDNSNodes))
		case records.settled(addresses, time.Now()):
			return 0, nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func wrongSecret(address string) error {
	return fmt.Errorf("the node at %s has another cluster secret; give every node the same %s, or the same Erlang cookie", address, config.SecretVariable)
}

// checkCluster refuses a member's directory if --join leads only to other clusters, or to other secrets.
func (p *process) checkCluster(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	addresses, _ := p.joinAddresses(ctx) // a member can do without
	welcomes := make([]peer.Welcome, len(addresses))
	failures := make([]error, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() {
			if welcomes[i], failures[i] = peer.Ask(ctx, p.security, address, nil); welcomes[i].Cluster == p.directory.Cluster {
				cancel()
			}
		})
	}
	asking.Wait()
	var err error
	for i, welcome := range welcomes {
		if welcome.Cluster == p.directory.Cluster {
			return nil
		}
		if errors.Is(failures[i], peer.ErrWrongSecret) {
			err = wrongSecret(addresses[i])
		} else if welcome.Cluster != 0 {
			err = fmt.Errorf("the data directory %s belongs to another cluster than the node at %s; correct --join, or choose an empty --data-dir",
				p.settings.DataDirectory, addresses[i])
		}
	}
	return err
}

// name is what the data directory must be called. The name from RabbitMQ's settings is only for a new one,
// since a member cannot change its own.
func (p *process) name() string {
	for _, file := range []string{identityFile, spareIdentityFile} {
		if _, err := os.Stat(filepath.Join(p.settings.DataDirectory, file)); err == nil {
			return p.settings.Name
		}
	}
	return cmp.Or(p.settings.Name, p.settings.FirstName)
}
