package management_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/warrenmq/warren/test/harness"
)

var httpClient = &http.Client{Timeout: harness.Patience}

const (
	notFound      = `{"error":"Object Not Found","reason":"Not Found"}`
	accessRefused = `{"error":"not_authorised","reason":"Access refused.…"}`
)

// call sends a request that is spelt like "GET /api/overview".
func (c caller) call(line, body string) harness.Response {
	c.t.Helper()
	method, path, _ := strings.Cut(c.expand(line), " ")
	request, err := http.NewRequest(method, c.broker.http.Scheme+"://"+c.broker.http.Host+path, strings.NewReader(c.expand(body)))
	harness.Check(c.t, err)
	maps.Copy(request.Header, c.header)
	request.Header.Set("Content-Type", "application/json")
	if c.login != nil {
		password, _ := c.login.Password()
		request.SetBasicAuth(c.login.Username(), password)
	}
	response, err := httpClient.Do(request)
	harness.Check(c.t, err)
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	harness.Check(c.t, err)
	return harness.Response{Status: response.StatusCode, Header: response.Header, Body: answer}
}

// try compares an answer with a status and, unless it is empty, a pattern for difference.
func (c caller) try(line, body string, status int, pattern string) error {
	c.t.Helper()
	response := c.call(line, body)
	if response.Status != status {
		return fmt.Errorf("%s %s: got %d %.500s, want %d", line, body, response.Status, response.Body, status)
	}
	if pattern == "" {
		return nil
	}
	var got, want any
	harness.Check(c.t, json.Unmarshal([]byte(c.expand(pattern)), &want))
	err := json.Unmarshal(response.Body, &got)
	if err == nil {
		err = difference(got, want)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w\nin %.2000s", line, body, err, response.Body)
	}
	return nil
}

func (c caller) expect(line, body string, status int, pattern string) {
	c.t.Helper()
	if err := c.try(line, body, status, pattern); err != nil {
		c.t.Error(err)
	}
}

func (c caller) create(path, body string) {
	c.t.Helper()
	c.expect("PUT "+path, body, http.StatusCreated, "")
}

func (c caller) update(path, body string) {
	c.t.Helper()
	c.expect("PUT "+path, body, http.StatusNoContent, "")
}

func (c caller) remove(path string) {
	c.t.Helper()
	c.expect("DELETE "+path, "", http.StatusNoContent, "")
}

func (c caller) shows(path, pattern string) {
	c.t.Helper()
	c.expect("GET "+path, "", http.StatusOK, pattern)
}

// lacks requires that there is nothing to get or to delete.
func (c caller) lacks(path string) {
	c.t.Helper()
	c.expect("GET "+path, "", http.StatusNotFound, notFound)
	c.expect("DELETE "+path, "", http.StatusNotFound, notFound)
}

// rejects requires a 400, whose reason fits a pattern unless that is empty.
func (c caller) rejects(line, body, reason string) {
	c.t.Helper()
	if reason == "" {
		reason = "<any>"
	}
	c.expect(line, body, http.StatusBadRequest, fmt.Sprintf(`{"error":"bad_request","reason":%q}`, reason))
}

// await is shows for what RabbitMQ takes from its statistics, which lag.
func (c caller) await(path, pattern string) {
	c.t.Helper()
	harness.Eventually(c.t, func() error { return c.try("GET "+path, "", http.StatusOK, pattern) })
}

func fetch[T any](c caller, path string) (document T) {
	c.t.Helper()
	response := c.call("GET "+path, "")
	harness.Equal(c.t, "status of "+path, response.Status, http.StatusOK)
	harness.Check(c.t, json.Unmarshal(response.Body, &document))
	return document
}

// column returns one text field of each item of a list.
func (c caller) column(path, field string) (values []string) {
	c.t.Helper()
	for _, item := range fetch[[]map[string]any](c, path) {
		values = append(values, fmt.Sprint(item[field]))
	}
	return values
}

// difference compares decoded JSON with a pattern:
//
//   - An object may have more fields than the pattern, unless that is {}.
//   - A list has the same items in the same order. If the pattern ends with
//     "…", it has those items in any order and maybe others.
//   - In a string, … stands for any detail.
//   - "<number>", "<positive>", "<any>" and "<absent>" stand for what they say.
func difference(got, want any) error {
	fits := false
	switch want := want.(type) {
	case map[string]any:
		object, isObject := got.(map[string]any)
		if fits = isObject && (len(want) > 0 || len(object) == 0); fits {
			return objectDifference(object, want)
		}
	case []any:
		if list, isList := got.([]any); isList {
			return listDifference(list, want)
		}
	case string:
		number, isNumber := got.(float64)
		text, isText := got.(string)
		expression := "(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*") + "$"
		fits = want == "<any>" || want == "<number>" && isNumber || want == "<positive>" && number > 0 ||
			isText && regexp.MustCompile(expression).MatchString(text)
	default:
		fits = got == want
	}
	if !fits {
		return fmt.Errorf("got %#v, want %#v", got, want)
	}
	return nil
}

func objectDifference(got, want map[string]any) error {
	for name, pattern := range want {
		value, present := got[name]
		if present == (pattern == "<absent>") {
			return fmt.Errorf("%s: present: %v, want %v", name, present, pattern)
		}
		if err := difference(value, pattern); present && err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func listDifference(got, want []any) error {
	if last := len(want) - 1; last >= 0 && want[last] == "…" {
		for _, pattern := range want[:last] {
			if !slices.ContainsFunc(got, func(item any) bool { return difference(item, pattern) == nil }) {
				return fmt.Errorf("no item fits %v", pattern)
			}
		}
		return nil
	}
	if len(got) != len(want) {
		return fmt.Errorf("got %d items, want %d", len(got), len(want))
	}
	for i := range want {
		if err := difference(got[i], want[i]); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	return nil
}
