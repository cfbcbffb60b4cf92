package management_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

func (s suite) PagingFiltersAndSorting(t *testing.T) {
	admin := s.begin(t)
	channel := admin.declare("cherry", "apple", "date", "banana", "elder")
	channel.Send("", "banana", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10")
	channel.Send("", "date", "1", "2")
	const queues = "/api/queues/$v"
	items := func(names string) string {
		return `[{"name":"` + strings.Join(strings.Fields(names), `"},{"name":"`) + `"}]`
	}
	admin.await(queues, `[{"messages":0},{"messages":10},{"messages":0},{"messages":2},{"messages":0}]`)
	for query, want := range map[string]string{
		"":                             items("apple banana cherry date elder"),
		"?sort=name&sort_reverse=true": items("elder date cherry banana apple"),
		"?name=an":                     items("apple banana cherry date elder"),
		"/?page=1":                     `{"page":1,"page_size":100,"page_count":1,"item_count":5,"filtered_count":5,"total_count":5}`,
		"?page=2&page_size=2":          `{"page":2,"page_size":2,"page_count":3,"item_count":2,"items":` + items("cherry date") + `}`,
		"?page=3&page_size=2":          `{"item_count":1,"items":` + items("elder") + `}`,
		"?page=1&name=ER":              `{"filtered_count":2,"total_count":5,"items":` + items("cherry elder") + `}`,
		"?page=1&name=%5Ea":            `{"filtered_count":0,"page_count":0,"items":[]}`,

		"?page=1&name=%5E(A|d)&use_regex=true&pagination=false": `{"items":` + items("apple date") + `}`,
		"?page=1&page_size=2&sort=messages&sort_reverse=true":   `{"items":` + items("banana date") + `}`,
		"?page=1&page_size=1&columns=name,arguments.x-queue-type": `{"items":[{"name":"apple","vhost":"<absent>",
			"arguments":{"x-queue-type":"classic"}}]}`,
		"/date?columns=messages,nonsense": `{"messages":2,"name":"<absent>","nonsense":"<absent>"}`,
	} {
		admin.shows(queues+query, want)
	}
	admin.expect("GET "+queues+"?page=4&page_size=2", "", 400, `{"error":"page_out_of_range"}`)
	for _, query := range []string{"?page=0", "?page=first", "?page=1&page_size=0", "?page=1&page_size=501"} {
		admin.expect("GET "+queues+query, "", 400, "")
	}
	admin.shows("/api/exchanges/$v?page=1&name=fan", `{"items":`+items("amq.fanout")+`}`)
	admin.stranger("user", "")
	admin.shows("/api/users?page=1&name=$v", `{"items":`+items("$v-user")+`}`)
	admin.await("/api/connections?page=1&page_size=1", `{"item_count":1}`)
	admin.await("/api/channels?page=1&page_size=1", `{"item_count":1}`)
}

func (s suite) WhatEachTagSeesInLists(t *testing.T) {
	admin := s.begin(t)
	admin.createTemporary("/api/vhosts/$v-other", "")
	other := admin.in("$v-other")
	for _, place := range []caller{admin, other} {
		place.declare("q").Subscribe("q")
		place.create("/api/policies/$v/p", `{"pattern":"q","definition":{"max-length":9}}`)
		place.create("/api/operator-policies/$v/p", `{"pattern":"q","definition":{"max-length":9}}`)
		place.update("/api/vhost-limits/$v/max-queues", `{"value":9}`)
		place.names()
		place.await("/api/consumers/$v", `["<any>"]`)
	}
	// Who sees the list's items in a vhost with permissions, and who in one without.
	const anyone, watchers = "management policymaker monitoring administrator", "monitoring administrator"
	lists := []struct{ path, field, own, foreign string }{
		{"vhosts", "name", anyone, watchers},
		{"queues", "vhost", anyone, "administrator"},
		{"exchanges", "vhost", anyone, "administrator"},
		{"bindings", "vhost", anyone, "administrator"},
		{"consumers?columns=queue.vhost", "queue", watchers, watchers},
		{"policies", "vhost", anyone, "administrator"},
		{"operator-policies", "vhost", anyone, "administrator"},
		{"vhost-limits", "vhost", anyone, watchers},
		{"connections", "vhost", watchers, watchers},
		{"channels", "vhost", watchers, watchers},
	}
	for tag := range strings.FieldsSeq(anyone) {
		user := admin.member(tag, tag)
		for _, list := range lists {
			seen := user.column("/api/"+list.path, list.field)
			for vhost, tags := range map[string]string{admin.vhost: list.own, other.vhost: list.foreign} {
				got := slices.Contains(seen, vhost) || slices.Contains(seen, "map[vhost:"+vhost+"]")
				if want := strings.Contains(tags, tag); got != want {
					t.Errorf("%s sees %s of %s: %v, want %v", tag, list.path, vhost, got, want)
				}
			}
		}
	}

	user := admin.as("$v-management", password)
	user.open().Subscribe("q")
	user.await("/api/consumers", `[{"channel_details":{"user":"$v-management"}}]`)
	user.await("/api/connections", `[{"user":"$v-management"}]`)
	user.await("/api/channels", `[{"user":"$v-management"}]`)
	user.await("/api/overview", `{"object_totals":{"queues":1,"connections":1,"channels":1},"listeners":"<absent>"}`)
	harness.Equal(t, "vhosts seen", len(user.column("/api/vhosts", "name")), 1)
}
