package harness

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// Samples are a scrape's values by series, which is written as in the text: name{label="value"}.
type Samples map[string]float64

// Scrape fetches a page of metrics that must exist.
func (n *Node) Scrape(path string) Samples {
	n.t.Helper()
	response := n.Request(Guest(), path)
	if response.Status != http.StatusOK {
		n.t.Fatalf("GET %s on %s: %d %s", path, n.Name, response.Status, response.Body)
	}
	samples := Samples{}
	for line := range strings.Lines(string(response.Body)) {
		if !strings.HasPrefix(line, "#") {
			end := strings.LastIndexByte(line, ' ')
			value, err := strconv.ParseFloat(strings.TrimSpace(line[end:]), 64)
			Check(n.t, err)
			samples[line[:end]] = value
		}
	}
	return samples
}

// AwaitSamples waits until one scrape has all of these.
func (n *Node) AwaitSamples(path string, want Samples) {
	n.t.Helper()
	Eventually(n.t, func() error {
		got := n.Scrape(path)
		for series, value := range want {
			if found, present := got[series]; !present || found != value {
				return fmt.Errorf("%s on %s: %s is %v (present: %v), want %v", path, n.Name, series, found, present, value)
			}
		}
		return nil
	})
}
