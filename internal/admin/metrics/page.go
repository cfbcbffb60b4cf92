package metrics

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
)

// A page turns a scrape into series.
type page struct {
	*scrape
	out chan<- prometheus.Metric
	// renamed series have "detailed" in their names, so that they are not summed with those of /metrics.
	renamed bool
}

// A series adds one sample, with a value for each of its labels.
type series func(value float64, labels ...string)

func (p *page) gauge(name, help string, labels ...string) series {
	return p.series(prometheus.GaugeValue, name, help, labels)
}

func (p *page) counter(name, help string, labels ...string) series {
	return p.series(prometheus.CounterValue, name, help, labels)
}

func (p *page) series(kind prometheus.ValueType, name, help string, labels []string) series {
	if p.renamed {
		name = strings.Replace(name, "_", "_detailed_", 1)
	}
	description := prometheus.NewDesc(name, help, labels, nil)
	return func(value float64, labels ...string) {
		texts := make([]string, len(labels))
		for i, label := range labels {
			texts[i] = labelText(label)
		}
		p.out <- prometheus.MustNewConstMetric(description, kind, value, texts...)
	}
}

// labelText writes each byte that is not UTF-8 as U+FFFD and two hex digits. The bytes of a real U+FFFD are
// written in that way too, since two names with one label would fail the whole scrape.
func labelText(name string) string {
	if !strings.ContainsRune(name, utf8.RuneError) {
		return name
	}
	var text strings.Builder
	for name != "" {
		character, size := utf8.DecodeRuneInString(name)
		if character == utf8.RuneError {
			size = 1
			fmt.Fprintf(&text, "%c%02x", character, name[0])
		} else {
			text.WriteRune(character)
		}
		name = name[size:]
	}
	return text.String()
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
