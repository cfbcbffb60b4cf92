//go:build linux

package rig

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
	// ErlangHost ends the name of each RabbitMQ node.
	ErlangHost = "@localhost"
	// apiTimeout lets RabbitMQ list a thousand quorum queues on a busy machine.
	apiTimeout     = 30 * time.Second
	apiAnswerLimit = 256 << 20
	reasonLimit    = 300
	// maxVoters is how many of Warren's nodes vote.
	maxVoters = 5
)

// Get decodes an answer of the HTTP API that both brokers have.
func (n *Node) Get(ctx context.Context, path string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	return n.Read(ctx, path, func(body io.Reader) error { return json.NewDecoder(body).Decode(into) })
}

// Read lends the body of an answer.
func (n *Node) Read(ctx context.Context, path string, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://guest:guest@"+Loopback(n.HTTP)+path, nil)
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
		return fmt.Errorf("%s answered %s with %s", n.Name, path, response.Status)
	}
	if err := read(io.LimitReader(response.Body, apiAnswerLimit)); err != nil {
		return fmt.Errorf("cannot read %s of %s: %w", path, n.Name, err)
	}
	return nil
}

// Send makes a request with a document, which may be empty, and discards the answer.
func (n *Node) Send(ctx context.Context, method, path, document string) error {
	request, err := http.NewRequestWithContext(ctx, method, "http://guest:guest@"+Loopback(n.HTTP)+path, strings.NewReader(document))
	if err != nil {
		return err
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode >= http.StatusMultipleChoices {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, reasonLimit)) // the status says enough without it
		return fmt.Errorf("%s answered %s %s with %s: %s", n.Name, method, path, response.Status, reason)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// Member is a node as the API lists it.
type Member struct {
	Name    string `json:"name"`
	Running bool   `json:"running"`
	// Role is empty on RabbitMQ, where all nodes vote.
	Role          string `json:"role"`
	DiskFreeAlarm bool   `json:"disk_free_alarm"`
}

// Members lists the cluster as this node sees it.
func (n *Node) Members(ctx context.Context) (members []Member, err error) {
	err = n.Get(ctx, "/api/nodes", &members)
	return members, err
}

func (n *Node) seesMembers(ctx context.Context, size int) error {
	members, err := n.Members(ctx)
	if err != nil {
		return err
	}
	running, voting := 0, 0
	for _, member := range members {
		if member.Running {
			running++
		}
		if member.Running && member.Role != "learner" {
			voting++
		}
	}
	if running != size || voting < min(size, maxVoters) {
		return fmt.Errorf("%s sees %d of %d nodes running, and %d voting", n.Name, running, size, voting)
	}
	return nil
}

// Placement is where a queue lives, with nodes named as NodeName does.
type Placement struct {
	Name   string   `json:"name"`
	Owner  string   `json:"node"`
	Online []string `json:"online"`
}

// Placements returns every queue by its name.
func (n *Node) Placements(ctx context.Context) (map[string]Placement, error) {
	var queues []Placement
	if err := n.Get(ctx, "/api/queues", &queues); err != nil {
		return nil, err
	}
	byName := map[string]Placement{}
	for _, queue := range queues {
		queue.Owner = strings.TrimSuffix(queue.Owner, ErlangHost)
		for index, name := range queue.Online {
			queue.Online[index] = strings.TrimSuffix(name, ErlangHost)
		}
		byName[queue.Name] = queue
	}
	return byName, nil
}
