package node

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/warrenmq/warren/internal/config"
	"github.com/warrenmq/warren/internal/consensus"
	"github.com/warrenmq/warren/internal/ident"
	"github.com/warrenmq/warren/internal/peer"
)

const (
	firstJoinPause = 20 * time.Millisecond
	lastJoinPause  = 500 * time.Millisecond
	surveyTimeout  = time.Second
)

// enterCluster founds or joins a cluster, and records which.
func (p *process) enterCluster(ctx context.Context) (err error) {
	d := p.directory
	if len(p.settings.Join) > 0 {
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

// join asks until a cluster accepts this node. It returns 0 if the node is to
// found one: its address is the first, and all the others are in no cluster.
func (p *process) join(ctx context.Context) (ident.Cluster, error) {
	applicant := &peer.Applicant{Node: p.directory.Node, Name: p.directory.Name, Address: p.advertised}
	told := map[string]string{}
	for pause := firstJoinPause; ; pause = min(2*pause, lastJoinPause) {
		founds := true
		for i, address := range p.settings.Join {
			welcome, err := peer.Ask(ctx, p.security, address, applicant)
			switch {
			case errors.Is(err, peer.ErrWrongSecret):
				return 0, wrongSecret(address)
			case welcome.Decision == peer.Accepted:
				return welcome.Cluster, nil
			case welcome.Decision == peer.Refused:
				return 0, fmt.Errorf("cannot join the cluster at %s: %s", address, welcome.Reason)
			case err != nil:
				welcome.Reason = err.Error()
			}
			founds = founds && welcome.Decision == peer.NoCluster && (i > 0 || welcome.Node == applicant.Node)
			if pause == lastJoinPause && welcome.Reason != told[address] && ctx.Err() == nil {
				told[address] = welcome.Reason
				p.log.Info("waiting to join", "address", address, "reason", welcome.Reason)
			}
		}
		if founds {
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
	return fmt.Errorf("the node at %s has another cluster secret; give every node the same %s", address, config.SecretVariable)
}

// checkCluster refuses a member's directory if --join leads only to other clusters, or to other secrets.
func (p *process) checkCluster(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	welcomes := make([]peer.Welcome, len(p.settings.Join))
	failures := make([]error, len(p.settings.Join))
	var asking sync.WaitGroup
	for i, address := range p.settings.Join {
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
			err = wrongSecret(p.settings.Join[i])
		} else if welcome.Cluster != 0 {
			err = fmt.Errorf("the data directory %s belongs to another cluster than the node at %s; correct --join, or choose an empty --data-dir",
				p.settings.DataDirectory, p.settings.Join[i])
		}
	}
	return err
}
