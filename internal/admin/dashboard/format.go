package dashboard

import (
	"cmp"
	"encoding/json"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/warrenmq/warren/internal/admin/schema"
)

var functions = template.FuncMap{
	"link":   link,
	"list":   func(items ...any) []any { return items },
	"has":    slices.Contains[schema.Tags],
	"join":   strings.Join,
	"add":    func(a, b int) int { return a + b },
	"count":  func(number uint64) string { return humanize.Comma(int64(number)) },
	"number": func(number int) string { return humanize.Comma(int64(number)) },
	"plural": plural,
	"rate":   rate,
	"bytes":  func(size int64) string { return humanize.IBytes(uint64(max(size, 0))) },
	"flow":   func(perSecond float64) string { return humanize.IBytes(uint64(max(perSecond, 0))) + "/s" },
	"ago":    func(milliseconds int64) string { return humanize.Time(time.UnixMilli(milliseconds)) },
	"utc":    func(milliseconds int64) string { return time.UnixMilli(milliseconds).UTC().Format(time.RFC3339) },
	"uptime": func(milliseconds int64) string {
		return strings.TrimSpace(humanize.RelTime(time.UnixMilli(0), time.UnixMilli(max(milliseconds, 1000)), "", ""))
	},
	"json":     compact,
	"exchange": exchangeName,
	"reserved": func(name string) bool { return strings.HasPrefix(name, "amq.") },
}

func plural(count int, noun string) string {
	return humanize.Comma(int64(count)) + " " + english.PluralWord(count, noun, "")
}

func rate(perSecond float64) string {
	if perSecond >= 100 {
		return humanize.Comma(int64(perSecond)) + "/s"
	}
	return humanize.FtoaWithDigits(perSecond, 1) + "/s"
}

// compact leaves the escaping to the template.
func compact(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSpace(text.String()), err
}

// asJSON is for a value that came from JSON.
func asJSON(value any) string {
	text, _ := compact(value)
	return text
}

// defaultExchange is the API's name for the exchange that has none.
const defaultExchange = "amq.default"

func exchangeName(name string) string { return cmp.Or(name, defaultExchange) }
