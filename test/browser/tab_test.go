//go:build browser

// Package browser_test uses the dashboard of real nodes in headless Chromium.
package browser_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/warrenmq/warren/test/harness"
)

var (
	program     = flag.String("browser.program", "chromium", "the name or path of Chromium")
	screenshots = flag.String("browser.screenshots", "", "save a picture of every page in this `directory`")
)

func TestMain(m *testing.M) { harness.Main(m) }

// A tab is a browser of its own, on one node's dashboard.
type tab struct {
	t    *testing.T
	ctx  context.Context
	base string
}

// openTab fails the test if a page throws, opens a dialog, or does what its security policy forbids.
func openTab(t *testing.T, node *harness.Node) *tab {
	t.Helper()
	path, err := exec.LookPath(*program)
	harness.Check(t, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(2*time.Minute))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, end := context.WithTimeout(context.Background(), 8*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var watching sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		quit()
		end()
		watching.Wait()
	})
	b := &tab{t, ctx, "http://" + node.HTTPAddress + "/"}
	b.do(chromedp.EmulateViewport(1280, 800))
	console := chromedp.Console(ctx)
	watching.Go(func() {
		for message, err := range console {
			if err != nil {
				return
			}
			// A refused form and a dead node are part of the tests.
			if text := fmt.Sprintf("%+v", message); !strings.Contains(text, "Failed to load resource") && !strings.Contains(text, "Autofocus") {
				t.Errorf("the console says: %s", text)
			}
		}
	})
	return b
}

func logIn(t *testing.T, node *harness.Node) *tab {
	t.Helper()
	b := openTab(t, node)
	b.visit("")
	b.submit("main form", "user", "guest", "password", "guest")
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	harness.Check(b.t, chromedp.Do(b.ctx, steps...))
}

// load takes steps that lead to a new page, and waits for it.
func (b *tab) load(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, steps...)
	harness.Check(b.t, err)
}

func (b *tab) visit(address string) {
	b.t.Helper()
	b.load(chromedp.Navigate(b.base + address))
}

// script gives a function's body the arguments as a, b and c.
func script[T any](body string, arguments ...string) chromedp.Action[T] {
	encoded, _ := json.Marshal(append([]string{}, arguments...)) // strings can be encoded
	return chromedp.Evaluate[T](fmt.Sprintf("((a, b, c) => { %s })(...%s)", body, encoded))
}

func evaluate[T any](b *tab, body string, arguments ...string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, script[T](body, arguments...))
	harness.Check(b.t, err)
	return value
}

// click presses the link or the button that has a text.
func (b *tab) click(within, text string) {
	b.t.Helper()
	b.load(script[chromedp.Void](`[...document.querySelectorAll(a + " :is(a, button)")].find(each => each.textContent === b).click()`, within, text))
}

// submit fills in names and values in turn, and presses the form's button.
func (b *tab) submit(form string, fields ...string) {
	b.t.Helper()
	for i := 0; i < len(fields); i += 2 {
		b.do(script[chromedp.Void](`const field = document.querySelector(a).querySelector("[name=" + b + "]");
			if (field.type === "checkbox") field.checked = c !== ""; else field.value = c`, form, fields[i], fields[i+1]))
	}
	b.load(script[chromedp.Void](`document.querySelector(a + " button").click()`, form))
}

func (b *tab) confirm() {
	b.t.Helper()
	b.click("main", "Yes, go ahead")
}

func (b *tab) text(selector string) string {
	b.t.Helper()
	return evaluate[string](b, `return [...document.querySelectorAll(a)].map(each => each.textContent).join("\n")`, selector)
}

// expect waits for a text to appear in the open page.
func (b *tab) expect(selector, part string) {
	b.t.Helper()
	harness.Eventually(b.t, func() error {
		if text := b.text(selector); !strings.Contains(text, part) {
			return fmt.Errorf("want %q in %s, which has %q; the failure is %q", part, selector, text, b.text("#failure"))
		}
		return nil
	})
}

// photograph also requires that the page fits a phone's width.
func (b *tab) photograph(name string) {
	b.t.Helper()
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"phone", "light", 375}, {"dark", "dark", 1280}, {"light", "light", 1280}} {
		b.do(chromedp.EmulateViewport(look.width, 800))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}})
		harness.Check(b.t, err)
		if width := evaluate[int64](b, `return document.documentElement.scrollWidth`); width > look.width {
			b.t.Errorf("%s is %d px wide in a window of %d", name, width, look.width)
		}
		b.save(name+"-"+look.name, chromedp.FullScreenshot(100))
	}
}

func (b *tab) save(name string, take chromedp.Action[[]byte]) {
	b.t.Helper()
	if *screenshots != "" {
		picture, err := chromedp.Run(b.ctx, take)
		harness.Check(b.t, err)
		harness.Check(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
	}
}
