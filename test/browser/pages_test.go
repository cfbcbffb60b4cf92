//go:build browser

package browser_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/test/client"
	"github.com/warrenmq/warren/test/harness"
)

func TestQueueIsDeclaredUsedAndDeleted(t *testing.T) {
	node := harness.StartNode(t)
	b, channel := logIn(t, node), client.Open(t, node.URL())
	b.click("header", "Queues")
	b.submit("#declare", "name", "failed")
	b.submit("#declare", "name", "orders", "arguments", `{"x-dead-letter-exchange": ""`)
	b.expect("#failure", "must be a JSON object")
	harness.Equal(t, "the name after a refusal", evaluate[string](b, `return document.querySelector("#declare [name=name]").value`), "orders")
	b.submit("#declare", "arguments", `{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "failed"}`)
	b.photograph("queues")

	b.click("#queues", "orders")
	b.submit("#publish", "payload", "two\navocados", "headers", `{"ripe": true}`)
	b.submit("#bind", "source", "amq.topic", "key", "shop.*")
	b.submit("#peek", "count", "5")
	b.expect(".message pre", "two\navocados")
	b.expect(".message", "ripe")
	consumer := channel.Subscribe("orders")
	harness.Check(t, consumer.Expect("two\navocados")[0].Reject(false))
	b.expect("#consumers", "by the client")
	b.photograph("queue")
	channel.AwaitReady("failed", 1)

	b.visit("exchanges")
	b.submit("#declare", "name", "shop", "type", "topic")
	b.photograph("exchanges")
	b.click("#exchanges", "amq.topic")
	b.submit("#route", "key", "shop.created")
	b.expect("#reached", "1 queue: orders")
	b.photograph("exchange")
	b.click("#bindings", "Unbind")
	b.photograph("confirm")
	b.confirm()
	b.submit("#route", "key", "shop.created")
	b.expect("#reached", "no queue")

	b.visit("queue?vhost=%2F&name=failed")
	b.submit("#send-back")
	b.confirm()
	b.expect("#notice", "Sent back: 1 message.")
	consumer.Expect("two\navocados")

	b.click("header", "Channels")
	b.photograph("channels")
	b.click("header", "Connections")
	b.photograph("connections")
	b.load(script[chromedp.Void](`document.querySelector("#connections tbody a").click()`))
	b.photograph("connection")
	b.submit("#close")
	b.confirm()
	channel.Connection.ExpectClose(320, "closed from the dashboard")

	b.visit("queue?vhost=%2F&name=orders")
	b.submit("#purge")
	b.click("main", "No, go back")
	node.AwaitDepth("orders", 1, 0)
	b.submit("#purge")
	b.confirm()
	node.AwaitDepth("orders", 0, 0)
	b.submit("#delete")
	b.confirm()
	node.AwaitNoQueue("orders")
}

func TestAccessAndDefinitionsAreManaged(t *testing.T) {
	node := harness.StartNode(t)
	b := logIn(t, node)
	b.click("header", "Vhosts")
	b.submit("#add", "name", "shop", "description", "The web shop")
	b.photograph("vhosts")
	b.click("header", "Users")
	b.submit("#save", "name", "ada", "password", "a first secret", "tag", "on")
	b.submit("#permit", "user", "ada", "vhost", "shop", "configure", "^ada-")
	b.submit("#save", "name", "ada", "password", "a long secret")
	b.click("main", "No, go back")
	b.submit("#save", "tag", "on")
	b.confirm()
	b.click("#users", "Edit")
	b.submit("#save")
	b.confirm()
	b.expect("#users", "configure: ^ada-")
	b.photograph("users")
	b.click("header", "Policies")
	b.submit("#save", "name", "short", "vhost", "shop", "pattern", "^ada-", "definition", `{"max-length": 10}`)
	b.confirm()
	b.expect("#policies", "max-length: 10")
	b.click("#policies", "Edit")
	b.submit("#save", "definition", `{"message-ttl": 1000}`)
	b.expect("#question", "max-length")
	b.click("main", "No, go back")
	b.click("#policies", "Edit")
	b.submit("#save", "priority", "3")
	b.confirm()
	b.expect("#policies", "max-length: 10")
	b.photograph("policies")

	b.click("header", "Definitions")
	file := filepath.Join(t.TempDir(), "definitions.json")
	harness.Check(t, os.WriteFile(file, []byte(`{"queues": [{"name": "ada-orders", "vhost": "shop", "durable": true}],
		"parameters": [{"component": "shovel", "vhost": "shop", "name": "away", "value": {}}]}`), 0o600))
	for _, skip := range []string{"", "on"} {
		b.do(chromedp.SetUploadFiles(chromedp.CSS("#import [name=file]"), []string{file}))
		b.submit("#import", "confirmed", "on", "skip", skip)
		b.expect(map[string]string{"": "#failure", "on": "#skipped"}[skip], "shovel")
	}
	b.expect("#notice", "Imported 1 queue (1 added).")
	b.photograph("definitions")

	b.click("header", "Log out")
	b.photograph("login")
	b.submit("main form", "user", "ada", "password", "a long secret")
	b.expect("#map", "ada-orders")
	if tabs := b.text("header nav a"); strings.Contains(tabs, "Users") || strings.Contains(tabs, "Nodes") {
		t.Errorf("a user with the tag management is offered %q", tabs)
	}
}

func TestKeyboardAloneLogsInAndDeletesAQueue(t *testing.T) {
	node := harness.StartNode(t)
	client.Open(t, node.URL()).Declare(client.Queue{Name: "orders", Durable: true})
	b := openTab(t, node)
	press := func(text string) {
		for steps := 0; evaluate[string](b, `return document.activeElement.textContent`) != text; steps++ {
			if b.do(chromedp.KeyEvent(kb.Tab)); steps > 100 {
				t.Fatalf("the Tab key does not reach %q", text)
			}
		}
		b.load(chromedp.KeyEvent(kb.Enter))
	}
	b.visit("queues")
	b.do(chromedp.Poll[chromedp.Void](`document.activeElement.name === "user"`))
	b.do(chromedp.KeyEvent("guest" + kb.Tab + "guest"))
	for _, text := range []string{"Log in", "orders", "Delete the queue", "Yes, go ahead"} {
		press(text)
	}
	node.AwaitNoQueue("orders")
}

func TestHostileTextStaysText(t *testing.T) {
	node := harness.StartNode(t)
	b, channel := logIn(t, node), client.Open(t, node.URL())
	const markup = `</title></textarea></pre>"'><img src=x onerror=alert(1) class=planted><script>alert(1)</script>`
	for _, name := range []string{markup, "javascript:alert(1)", "..", "a/b?c=d&e#f%2F+ ", "{{.}}{}", "\u202eevil 兎", strings.Repeat("w", 255)} {
		channel.Declare(client.Queue{Name: name, Durable: true, Arguments: amqp091.Table{"note": name}})
		channel.DeclareExchange(client.Exchange{Name: name, Type: "direct"})
		channel.Bind(name, name, name)
		channel.SendMessage(name, name, amqp091.Publishing{Body: []byte(name), Type: name, Headers: amqp091.Table{name: name}})
		channel.SubscribeWith(client.Subscription{Queue: channel.Declare(client.Queue{Exclusive: true}), Tag: name})
		unharmed := func(selector string) {
			t.Helper()
			b.expect(selector, name)
			harness.Equal(t, "planted elements", evaluate[int](b, `return document.querySelectorAll(".planted, body script, [href^=javascript]").length`), 0)
			if name == markup || len(name) == 255 {
				b.photograph("hostile")
			}
		}
		b.visit("")
		unharmed("#map")
		b.click("#map", name)
		b.submit("#peek")
		unharmed(".message pre")
		b.click("#bindings", name)
		b.click("header", "Exchanges")
		b.click("#exchanges", name)
		b.submit("#route", "key", name)
		unharmed("#reached")
		b.click("#bindings", "Unbind")
		b.confirm()
		b.expect("#bindings", "No bindings")
		b.click("header", "Queues")
		b.submit(".search", "search", name)
		b.click("#queues", name)
		b.submit("#delete")
		unharmed("#question")
		b.confirm()
		unharmed("#notice")
		harness.Equal(t, "rows", b.text("#queues tbody a[href*='name=']:not([href*='amq.gen'])"), "")
	}
}
