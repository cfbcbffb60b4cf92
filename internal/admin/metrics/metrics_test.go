package metrics

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"
)

func TestLabelsAreValidAndTellNamesApart(t *testing.T) {
	names := map[string]string{}
	for _, name := range []string{"", "größe", "\xff", "\xfe", "\ufffd", "\ufffdff", "\xef\xbf", "\xefbfbd", `\xff`} {
		text := labelText(name)
		if other, taken := names[text]; taken || !utf8.ValidString(text) {
			t.Errorf("%q has the label %q, which is invalid or also that of %q", name, text, other)
		}
		names[text] = name
	}
	if names["größe"] != "größe" {
		t.Error("a valid name was changed")
	}
}

func TestAScrapeBeyondTheBoundWaitsAndIsRefused(t *testing.T) {
	h := New().Handler(nil, nil).(*handler)
	synctest.Test(t, func(t *testing.T) {
		// Time passes in the bubble only for channels made in it.
		h.turns[perObject] = make(chan struct{}, cap(h.turns[perObject]))
		for range maxScrapes {
			h.turns[perObject] <- struct{}{}
		}
		began, answer := time.Now(), httptest.NewRecorder()
		h.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics/per-object", nil))
		if waited := time.Since(began); answer.Code != http.StatusServiceUnavailable || waited != turnPatience {
			t.Errorf("got %d after %v", answer.Code, waited)
		}
	})
}
