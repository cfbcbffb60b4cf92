package perf

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"
)

// Result is what a run measured.
type Result struct {
	Workload string `json:"workload"`
	Broker   string `json:"broker"`
	// Unit is what Count, Rate and the per-unit figures count.
	Unit    string   `json:"unit"`
	Count   uint64   `json:"count"`
	Seconds float64  `json:"seconds"`
	Rate    float64  `json:"per_second"`
	Latency *Latency `json:"latency_ns,omitempty"`
	CPU     *CPU     `json:"cpu_ns_per_unit,omitempty"`
	Memory  *Memory  `json:"resident_bytes,omitempty"`
	// Filling is the rate at which each tenth of a backlog was published.
	Filling []float64 `json:"filling_per_second,omitempty"`
	// Kept is what the run has left on the broker, if it was to keep its queues.
	Kept Kept `json:"-"`
}

// Kept is the queues that a run has left, and the messages of its backlog. The zero value is none.
type Kept struct {
	prefix           string
	queues, messages int
}

// Latency is the time from publish to delivery, or the time of one cycle.
type Latency struct {
	Median  time.Duration `json:"p50"`
	P90     time.Duration `json:"p90"`
	P99     time.Duration `json:"p99"`
	P999    time.Duration `json:"p99.9"`
	Longest time.Duration `json:"max"`
}

// CPU is user and system time per unit, in nanoseconds.
type CPU struct {
	Broker float64 `json:"broker"`
	Tool   float64 `json:"tool"`
}

// Memory is the broker's resident memory in bytes.
type Memory struct {
	Before int64 `json:"before"`
	After  int64 `json:"after"`
	// PerUnit is the growth divided by the count.
	PerUnit float64 `json:"per_unit"`
}

// FormatCount writes a number rounded, with thousands separated.
func FormatCount(count float64) string { return humanize.Comma(int64(math.RoundToEven(count))) }

// FormatBytes writes a size in decimal units, to three digits.
func FormatBytes(bytes float64) string { return formatScaled(bytes, "B", "KB", "MB", "GB") }

// FormatNanoseconds writes a time to three digits.
func FormatNanoseconds(nanoseconds float64) string {
	return formatScaled(nanoseconds, "ns", "µs", "ms", "s")
}

func formatScaled(value float64, units ...string) string {
	unit := 0
	for ; math.Abs(value) >= 999.5 && unit < len(units)-1; unit++ {
		value /= 1000
	}
	decimals := 0
	if size := math.Abs(value); unit > 0 && size < 9.995 {
		decimals = 2
	} else if unit > 0 && size < 99.95 {
		decimals = 1
	}
	return fmt.Sprintf("%.*f %s", decimals, value, units[unit])
}
