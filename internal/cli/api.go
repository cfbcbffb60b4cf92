package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const (
	urlFlag    = "url"
	defaultURL = "http://guest:guest@127.0.0.1:15672"
	urlRemedy  = "set --url or WARREN_URL to http://user:password@host:port"

	apiTimeout      = 30 * time.Second
	apiAnswerLimit  = 256 << 20
	apiRefusalLimit = 1 << 20 // A refused import lists every item at fault.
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
	api, err := newAPIClient(cmd)
	if err != nil {
		return err
	}
	return api.get(cmd.Context(), path, into)
}

func postJSON(cmd *cobra.Command, path string, body, into any) error {
	return callJSON(cmd, http.MethodPost, path, body, into)
}

// callJSON takes a nil into where the answer has no body.
func callJSON(cmd *cobra.Command, method, path string, body, into any) error {
	api, err := newAPIClient(cmd)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return api.call(cmd.Context(), apiRequest{method: method, path: path, body: encoded}, into)
}

// An apiClient calls the HTTP API of one node.
type apiClient struct {
	node    url.URL
	client  *http.Client
	timeout time.Duration
}

type apiRequest struct {
	method, path string
	body         []byte
	header       http.Header
	// tag, unless nil, is set to the answer's entity tag.
	tag *string
}

func newAPIClient(cmd *cobra.Command) (apiClient, error) {
	node, err := nodeURL(cmd)
	if err != nil {
		return apiClient{}, err
	}
	if node.Scheme != "http" && node.Scheme != "https" {
		return apiClient{}, fmt.Errorf("'%s' needs the node's HTTP port, not an AMQP URL; %s", cmd.CommandPath(), urlRemedy)
	}
	config, err := clientTLS(cmd)
	if err != nil {
		return apiClient{}, err
	}
	return apiClient{node: *node, timeout: apiTimeout, client: &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config},
		// The API never redirects, and following one could answer for another object.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// as returns a client that logs in as another user, or not at all.
func (a apiClient) as(user *url.Userinfo) apiClient {
	a.node.User = user
	return a
}

func (a apiClient) get(ctx context.Context, path string, into any) error {
	return a.call(ctx, apiRequest{method: http.MethodGet, path: path}, into)
}

// call decodes the answer, unless into is nil.
func (a apiClient) call(ctx context.Context, request apiRequest, into any) error {
	answer, err := a.send(ctx, request)
	if err != nil || into == nil {
		return err
	}
	return a.decode(answer, into)
}

// send returns the body of a successful answer.
func (a apiClient) send(ctx context.Context, call apiRequest) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()

	// A path in the URL is the prefix of a reverse proxy.
	prefix := strings.TrimSuffix(a.node.EscapedPath(), "/")
	request, err := http.NewRequestWithContext(ctx, call.method, a.node.Scheme+"://"+a.node.Host+prefix+call.path, bytes.NewReader(call.body))
	if err != nil {
		return nil, fmt.Errorf("cannot ask %s for %s; %s", a.node.Host, call.path, urlRemedy)
	}
	maps.Copy(request.Header, call.header)
	if call.body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if user := a.node.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}

	response, err := a.client.Do(request)
	if err != nil {
		return nil, a.transportError(ctx, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode < http.StatusOK || response.StatusCode >= http.StatusMultipleChoices {
		return nil, a.refusal(response)
	}
	if call.tag != nil {
		*call.tag = response.Header.Get("ETag")
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, apiAnswerLimit+1))
	if err != nil {
		return nil, a.transportError(ctx, err)
	}
	if len(body) > apiAnswerLimit {
		return nil, fmt.Errorf("the answer of %s is larger than %d MiB; ask for one vhost or queue", a.node.Host, apiAnswerLimit>>20)
	}
	return body, nil
}

func (a apiClient) decode(answer []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(answer))
	decoder.UseNumber() // Queue arguments hold integers that a float64 would round.
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("%s does not answer like a node's HTTP API (%w); %s", a.node.Host, err, urlRemedy)
	}
	return nil
}

func (a apiClient) transportError(ctx context.Context, err error) error {
	host := a.node.Host
	if errors.Is(ctx.Err(), context.Canceled) {
		return errInterrupted
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s did not answer within %s; check that node, or name another with --url or WARREN_URL", host, a.timeout)
	}
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" {
		return fmt.Errorf("cannot reach a node at %s (%w); start one with 'warren serve', or %s", host, network.Err, urlRemedy)
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if remedy := tlsRemedy(err); remedy != "" {
		return fmt.Errorf("no TLS connection to %s (%w); %s", host, err, remedy)
	}
	return fmt.Errorf("no HTTP answer from %s (%w); check that --url or WARREN_URL names a node's HTTP port, not its AMQP port, and has https:// if that port uses TLS", host, err)
}

// An apiRefusal is an error answer of the API itself, not of some other server.
type apiRefusal struct {
	status          int
	reason, message string
	// missing is a 404 that says no more than that. One for a queue that is down does.
	missing bool
}

func (r *apiRefusal) Error() string { return r.message }

func (r *apiRefusal) Is(target error) bool { return target == errNotFound && r.missing }

// failedLogin tells the reason of a 401 for a wrong password from one for too few rights.
func failedLogin(reason string) bool {
	return slices.Contains([]string{"", "Not_Authorized", "Login failed"}, reason) || strings.HasSuffix(reason, "the password is wrong")
}

func (a apiClient) refusal(response *http.Response) error {
	var document struct {
		Error  string `json:"error"`
		Reason any    `json:"reason"` // RabbitMQ sends a list for some.
	}
	fromAPI := json.NewDecoder(io.LimitReader(response.Body, apiRefusalLimit)).Decode(&document) == nil && document.Error != ""
	var reason string
	if document.Reason != nil {
		reason = strings.TrimSpace(strings.ReplaceAll(fmt.Sprint(document.Reason), "\n\n", "\n"))
	}
	host, user, status := a.node.Host, a.node.User.Username(), response.StatusCode
	missing := status == http.StatusNotFound && (document.Error != "not_found" || reason == "vhost_not_found")
	var message string
	switch {
	case status == http.StatusUnauthorized && failedLogin(reason):
		message = fmt.Sprintf("%s refused user %q: wrong user or password, or guest from another machine; %s", host, user, urlRemedy)
	case status == http.StatusUnauthorized, status == http.StatusForbidden && fromAPI:
		message = fmt.Sprintf("%s refused user %q: %s", host, user, cmp.Or(reason, document.Error))
	case !fromAPI && status >= http.StatusInternalServerError:
		return fmt.Errorf("%s answered %s", host, response.Status)
	case !fromAPI:
		return fmt.Errorf("%s does not answer like a node's HTTP API (%s); %s", host, response.Status, urlRemedy)
	case missing:
		message = fmt.Sprintf("%s answered: %v", host, errNotFound)
	case status == http.StatusBadRequest, status == http.StatusNotFound:
		message = cmp.Or(reason, document.Error)
	default:
		message = fmt.Sprintf("%s answered %s: %s; see that node's log, or name another with --url or WARREN_URL", host, response.Status, cmp.Or(reason, document.Error))
	}
	return &apiRefusal{status, reason, message, missing}
}
