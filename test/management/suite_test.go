// Package management_test checks the HTTP API that Warren shares with RabbitMQ,
// and what users, permissions, limits and policies do to AMQP clients.
//
// Each test runs on a lone node, and again on a cluster with HTTP to one node
// and AMQP to another. With these two variables set it runs against that broker
// instead, which is how the tests themselves are checked against RabbitMQ (whose
// collect_statistics_interval = 500 shortens the waits):
//
//	WARREN_TEST_AMQP_URL=amqp://guest:guest@127.0.0.1:5672/ \
//	WARREN_TEST_HTTP_URL=http://guest:guest@127.0.0.1:15672 go test ./test/management -run TestManagement
//
// The tests outside that suite are for what only Warren does, and start nodes of their own.
package management_test

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestManagement(t *testing.T) {
	if amqpURL, httpURL := os.Getenv("WARREN_TEST_AMQP_URL"), os.Getenv("WARREN_TEST_HTTP_URL"); amqpURL+httpURL != "" {
		t.Run("external", func(t *testing.T) { runSuite(t, amqpURL, httpURL) })
		return
	}
	t.Run("local", func(t *testing.T) {
		t.Parallel()
		node := harness.StartNode(t)
		runSuite(t, node.URL(), "http://"+node.HTTPAddress)
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		nodes := harness.StartCluster(t, 3).Nodes
		runSuite(t, nodes[0].URL(), "http://"+nodes[1].HTTPAddress)
	})
}

// suite is a broker under test. Each of its exported methods is a test.
type suite struct{ amqp, http url.URL }

func runSuite(t *testing.T, amqpURL, httpURL string) {
	parse := func(text string) url.URL {
		parsed, err := url.Parse(text)
		if err != nil || parsed.Host == "" {
			t.Fatal("WARREN_TEST_AMQP_URL and WARREN_TEST_HTTP_URL must both be URLs")
		}
		return *parsed
	}
	for method, test := range reflect.ValueOf(suite{parse(amqpURL), parse(httpURL)}).Methods() {
		t.Run(method.Name, func(t *testing.T) {
			t.Parallel()
			test.Interface().(func(*testing.T))(t)
		})
	}
}

// caller is one user's view of the broker in one test. In every path, body and
// expectation that it is given, $v stands for the test's own vhost. That name
// also prefixes whatever else must be unique, such as users.
type caller struct {
	broker suite
	t      *testing.T
	vhost  string
	login  *url.Userinfo
	header http.Header
}

// begin returns the administrator, with a fresh vhost that ends with the test.
func (s suite) begin(t *testing.T) caller {
	t.Helper()
	admin := caller{broker: s, t: t, vhost: client.Name("v"), login: s.amqp.User}
	admin.createTemporary("/api/vhosts/$v", `{}`)
	return admin
}

func (c caller) expand(text string) string { return strings.ReplaceAll(text, "$v", c.vhost) }

func (c caller) as(user, password string) caller {
	c.login = url.UserPassword(c.expand(user), password)
	return c
}

func (c caller) in(vhost string) caller {
	c.vhost = c.expand(vhost)
	return c
}

// createTemporary creates what deleting the test's vhost would leave behind.
func (c caller) createTemporary(path, body string) {
	c.t.Helper()
	c.removeLater(path)
	c.create(path, body)
}

func (c caller) removeLater(path string) { c.t.Cleanup(func() { c.call("DELETE "+path, "") }) }

const password = "secret"

// saltedHash is RabbitMQ's form of a stored password.
func saltedHash(digest hash.Hash, password string) string {
	const salt = "salt"
	digest.Write([]byte(salt + password))
	return base64.StdEncoding.EncodeToString(digest.Sum([]byte(salt)))
}

// stranger creates the user $v-name, without permissions. It is given a hash
// because Warren is slow on purpose with a new password.
func (c caller) stranger(name, tags string) caller {
	c.t.Helper()
	c.createTemporary("/api/users/$v-"+name, fmt.Sprintf(`{"password_hash":%q,"tags":%q}`, saltedHash(sha256.New(), password), tags))
	return c.as("$v-"+name, password)
}

// member creates the user $v-name, with every permission on the test's vhost.
func (c caller) member(name, tags string) caller {
	c.t.Helper()
	user := c.stranger(name, tags)
	c.create("/api/permissions/$v/$v-"+name, everything)
	return user
}

const everything = `{"configure":".*","write":".*","read":".*"}`

func (c caller) amqpURL() string {
	address := c.broker.amqp
	address.User, address.Path, address.RawPath = c.login, "/"+c.vhost, "/"+url.PathEscape(c.vhost)
	return address.String()
}

func (c caller) open() *client.Channel {
	c.t.Helper()
	return client.Open(c.t, c.amqpURL())
}

// tryDial connects and leaves at once.
func (c caller) tryDial() error {
	connection, err := amqp091.Dial(c.amqpURL())
	if err != nil {
		return err
	}
	return connection.Close()
}

func (c caller) expectLogin(accepted bool) {
	c.t.Helper()
	if err := c.tryDial(); accepted && err != nil || !accepted && !errors.Is(err, amqp091.ErrCredentials) {
		c.t.Errorf("login as %s: got %v, want accepted: %v", c.login.Username(), err, accepted)
	}
}

type table = amqp091.Table

// declare declares durable queues over AMQP and returns the channel.
func (c caller) declare(queues ...string) *client.Channel {
	c.t.Helper()
	channel := c.open()
	for _, name := range queues {
		channel.Declare(client.Queue{Name: name, Durable: true})
	}
	return channel
}
