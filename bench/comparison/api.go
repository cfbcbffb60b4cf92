//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	// apiTimeout lets RabbitMQ list a thousand quorum queues on a busy machine.
	apiTimeout     = 30 * time.Second
	apiAnswerLimit = 256 << 20
)

// get decodes an answer of the HTTP API that both brokers have.
func (n *node) get(ctx context.Context, path string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://guest:guest@"+loopback(n.http)+path, nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s with %s", n.name, path, response.Status)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, apiAnswerLimit)).Decode(into); err != nil {
		return fmt.Errorf("cannot read %s of %s: %w", path, n.name, err)
	}
	return nil
}

type member struct {
	Name    string `json:"name"`
	Running bool   `json:"running"`
	// Role is empty on RabbitMQ, where all nodes vote.
	Role string `json:"role"`
}

func (n *node) members(ctx context.Context) (members []member, err error) {
	err = n.get(ctx, "/api/nodes", &members)
	return members, err
}

func (n *node) seesMembers(ctx context.Context, size int) error {
	members, err := n.members(ctx)
	if err != nil {
		return err
	}
	full := 0
	for _, member := range members {
		if member.Running && member.Role != "learner" {
			full++
		}
	}
	if full != size {
		return fmt.Errorf("%s sees %d of %d nodes running and voting", n.name, full, size)
	}
	return nil
}

// placement is where a queue lives, with nodes named as nodeName does.
type placement struct {
	Name   string   `json:"name"`
	Owner  string   `json:"node"`
	Online []string `json:"online"`
}

func (n *node) placements(ctx context.Context) (map[string]placement, error) {
	var queues []placement
	if err := n.get(ctx, "/api/queues", &queues); err != nil {
		return nil, err
	}
	byName := map[string]placement{}
	for _, queue := range queues {
		queue.Owner = strings.TrimSuffix(queue.Owner, erlangHost)
		for index, name := range queue.Online {
			queue.Online[index] = strings.TrimSuffix(name, erlangHost)
		}
		byName[queue.Name] = queue
	}
	return byName, nil
}
