package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/management"
)

const (
	urlFlag    = "url"
	defaultURL = "http://guest:guest@127.0.0.1:15672"
	urlRemedy  = "set --url or WARREN_URL to http://user:password@host:port"

	apiTimeout      = 30 * time.Second
	apiAnswerLimit  = 256 << 20
	apiRefusalLimit = 4 << 10
)

// errNotFound is the API's own 404: the node is fine but has no such object.
var errNotFound = errors.New("not found")

// nodeURL returns the node that --url names: its HTTP API, or its AMQP port.
// The result always has a user, guest unless another was given.
func nodeURL(cmd *cobra.Command) (*url.URL, error) {
	// No error quotes the text: in a malformed URL, any part may be a password.
	node, err := url.Parse(cmd.Flag(urlFlag).Value.String())
	if err != nil || node.Fragment != "" || strings.Contains(node.EscapedPath()+node.RawQuery, "@") {
		return nil, fmt.Errorf("the node's URL is malformed; %s, with special characters in the password percent-encoded", urlRemedy)
	}
	if !slices.Contains([]string{"http", "https", "amqp", "amqps"}, node.Scheme) || node.Hostname() == "" {
		return nil, fmt.Errorf("the node's URL lacks a known scheme or a host; %s", urlRemedy)
	}
	if port := node.Port(); port != "" {
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return nil, fmt.Errorf("the port in the node's URL is not between 1 and 65535; %s", urlRemedy)
		}
	}
	if node.User == nil {
		node.User = url.UserPassword("guest", "guest")
	}
	return node, nil
}

// getJSON decodes the answer to GET path, whose segments are already escaped.
func getJSON(cmd *cobra.Command, path string, into any) error {
	return callAPI(cmd, http.MethodGet, path, nil, into)
}

func postJSON(cmd *cobra.Command, path string, body, into any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return callAPI(cmd, http.MethodPost, path, bytes.NewReader(encoded), into)
}

func callAPI(cmd *cobra.Command, method, path string, content io.Reader, into any) error {
	node, err := nodeURL(cmd)
	if err != nil {
		return err
	}
	if node.Scheme != "http" && node.Scheme != "https" {
		return fmt.Errorf("'%s' needs the node's HTTP port, not an AMQP URL; %s", cmd.CommandPath(), urlRemedy)
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), apiTimeout)
	defer cancel()

	// A path in the URL is the prefix of a reverse proxy.
	prefix := strings.TrimSuffix(node.EscapedPath(), "/")
	request, err := http.NewRequestWithContext(ctx, method, node.Scheme+"://"+node.Host+prefix+path, content)
	if err != nil {
		return fmt.Errorf("cannot ask %s for %s; %s", node.Host, path, urlRemedy)
	}
	if content != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	password, _ := node.User.Password()
	request.SetBasicAuth(node.User.Username(), password)

	// The API never redirects, and following one could answer for another object.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return apiTransportError(node, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return apiRefusal(node, response)
	}

	body, err := io.ReadAll(io.LimitReader(response.Body, apiAnswerLimit+1))
	if err != nil {
		return apiTransportError(node, err)
	}
	if len(body) > apiAnswerLimit {
		return fmt.Errorf("the answer of %s is larger than %d MiB; ask for one vhost or queue", node.Host, apiAnswerLimit>>20)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber() // Queue arguments hold integers that a float64 would round.
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("%s does not answer like a node's HTTP API (%w); %s", node.Host, err, urlRemedy)
	}
	return nil
}

func apiTransportError(node *url.URL, err error) error {
	if errors.Is(err, context.Canceled) {
		return errors.New("interrupted")
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s did not answer within %s; check that node, or name another with --url or WARREN_URL", node.Host, apiTimeout)
	}
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" {
		return fmt.Errorf("cannot reach a node at %s (%w); start one with 'warren serve', or %s", node.Host, network.Err, urlRemedy)
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return fmt.Errorf("no HTTP answer from %s (%w); check that --url or WARREN_URL names a node's HTTP port, not its AMQP port", node.Host, err)
}

func apiRefusal(node *url.URL, response *http.Response) error {
	var refusal management.Error
	fromAPI := json.NewDecoder(io.LimitReader(response.Body, apiRefusalLimit)).Decode(&refusal) == nil && refusal.Error != ""
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%s refused user %q: wrong user or password, or guest from another machine; %s", node.Host, node.User.Username(), urlRemedy)
	case !fromAPI:
		return fmt.Errorf("%s does not answer like a node's HTTP API (%s); %s", node.Host, response.Status, urlRemedy)
	case response.StatusCode == http.StatusBadRequest:
		return errors.New(refusal.Reason)
	case response.StatusCode == http.StatusNotFound:
		return fmt.Errorf("%s answered: %w", node.Host, errNotFound)
	default:
		return fmt.Errorf("%s answered %s: %s; see that node's log, or name another with --url or WARREN_URL", node.Host, response.Status, cmp.Or(refusal.Reason, refusal.Error))
	}
}
