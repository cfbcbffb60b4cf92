//go:build linux

package main

import (
	"context"
	"errors"
	"io"
	"net/url"
	"os"
	"slices"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
)

// line is a row's results.
type line struct {
	row
	warren, rabbitMQ outcome[perf.Result]
}

// compare runs the rows and writes their table. If interrupted, it writes those that are done.
func (b *bench) compare(ctx context.Context, rows []row, out io.Writer) (err error) {
	var lines []line
	for _, r := range rows {
		l := b.measure(ctx, r)
		if ctx.Err() != nil {
			break
		}
		if lines = append(lines, l); l.warren.failed() || l.rabbitMQ.failed() {
			err = errRunsFailed
		}
	}
	if len(lines) == 0 {
		return context.Cause(ctx)
	}

	report := formatTable(lines)
	if ctx.Err() == nil && slices.ContainsFunc(lines, line.restsOnDisk) {
		disk, diskErr := measureDisk(b.workspace)
		if diskErr == nil {
			report += "\n" + disk.describe(lines)
		}
		err = errors.Join(err, diskErr)
	}
	if b.chart != "" {
		err = errors.Join(err, os.WriteFile(b.chart, []byte(drawChart(lines)), 0o644))
	}
	_, writeErr := io.WriteString(out, report)
	return errors.Join(err, writeErr)
}

func (b *bench) measure(ctx context.Context, r row) line {
	warren, rabbitMQ := experiment[perf.Result]{
		name: r.workload.Name, nodes: r.workload.ClusterSize, tls: r.workload.TLS, format: r.format,
		run: func(label string, on broker, c *rig.Cluster) (perf.Result, error) { return r.run(ctx, label, on, c) },
	}.repeat(ctx, b)
	return line{r, warren, rabbitMQ}
}

func (r row) run(ctx context.Context, label string, on broker, c *rig.Cluster) (perf.Result, error) {
	display := perf.NewDisplay(os.Stderr, label+":", r.workload.Kind)
	defer display.Clear()
	// The queues go with the cluster, which is quicker than deleting them.
	options := perf.Options{QueueType: on.queueType(r), KeepQueues: true, Progress: display.Show}
	for _, node := range c.Nodes {
		options.Nodes, options.Processes = append(options.Nodes, node.URL()), append(options.Processes, node.ID())
	}
	options.Filled = func() error { return evict(on.data(c)) }
	if r.workload.TLS {
		options.Nodes[0] = &url.URL{Scheme: "amqps", Host: rig.Loopback(c.Nodes[0].AMQPS)}
		options.TLSConfig = c.Certificate.Trust
	}
	return perf.Run(ctx, r.workload, options)
}
