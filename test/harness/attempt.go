package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
)

// StatusError is a refusal by the HTTP API.
type StatusError Response

func (e *StatusError) Error() string { return fmt.Sprintf("%d %s", e.Status, bytes.TrimSpace(e.Body)) }

// TryRequest asks a node that may be dead or cut off, and decodes the answer unless that is nil.
func (n *Node) TryRequest(ctx context.Context, method, path, document string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, "http://guest:guest@"+n.HTTPAddress+path, strings.NewReader(document))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := httpClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		return &StatusError{response.StatusCode, response.Header, body}
	case answer == nil:
		return nil
	default:
		return json.Unmarshal(body, answer)
	}
}

// TryCommand is Command for a node that may be dead or cut off. The command is killed when ctx ends.
func (n *Node) TryCommand(ctx context.Context, arguments ...string) error {
	binary, err := build()
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, binary, arguments...)
	command.Env = cleanEnvironment("WARREN_URL=http://guest:guest@" + n.HTTPAddress)
	var printed strings.Builder
	command.Stdout, command.Stderr = &printed, &printed
	forking.Lock()
	err = command.Start()
	forking.Unlock()
	if err == nil {
		err = command.Wait()
	}
	if err != nil {
		return fmt.Errorf("%w: %q", err, printed.String())
	}
	return nil
}
