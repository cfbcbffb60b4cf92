//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/rabbitmq/amqp091-go"
)

// The bystander is a process of its own. Beside the load it would also measure the pauses of the load's garbage collector.
// It watches from one byte of its input to the next, and then writes an observation.

// bystanderVariable makes this program a bystander, and has the broker's URL.
const bystanderVariable = "WARREN_BENCH_BYSTANDER"

const bystanderQueue = "bystander"

type observation struct {
	Gap     time.Duration `json:"gap"`
	Blocked bool          `json:"blocked"`
	Error   string        `json:"error"`
}

// A bystander publishes to a queue of its own, on the node that takes the load.
type bystander struct {
	stop    func()
	input   io.Writer
	output  *json.Decoder
	blocked bool
}

func (n *neighbour) newBystander(copies int) *bystander {
	b := &bystander{stop: func() {}}
	connection := n.dial(n.node())
	n.each(connection, 1, func(channel *amqp091.Channel, _ int) error {
		return cmp.Or(declare(channel, bystanderQueue, amqp091.Table{"x-replication-factor": copies}), connection.Close())
	})
	self, selfErr := os.Executable()
	ctx, cancel := context.WithCancel(n.ctx)
	command := exec.CommandContext(ctx, self)
	command.Env, command.Stderr = append(os.Environ(), bystanderVariable+"="+n.node().URL().String()), os.Stderr
	input, inputErr := command.StdinPipe()
	output, outputErr := command.StdoutPipe()
	if n.check(cmp.Or(selfErr, inputErr, outputErr)); n.err == nil {
		n.check(command.Start())
	}
	b.input, b.output, b.stop = input, json.NewDecoder(output), func() {
		cancel()
		_ = command.Wait() // it is killed, or has never started
	}
	if n.err == nil {
		_, err := b.observed() // it has connected
		n.check(err)
	}
	return b
}

// during returns the longest time between two confirms, from the start of act until a while after its end.
func (b *bystander) during(act func()) (time.Duration, error) {
	_, _ = b.input.Write([]byte{0}) // if the bystander has gone, its output says so
	act()
	time.Sleep(calm)
	_, _ = b.input.Write([]byte{0})
	return b.observed()
}

func (b *bystander) observed() (time.Duration, error) {
	var seen observation
	if err := b.output.Decode(&seen); err != nil {
		return 0, fmt.Errorf("the bystander has gone: %w", err)
	} else if seen.Error != "" {
		return 0, errors.New(seen.Error)
	}
	b.blocked = seen.Blocked
	return seen.Gap, nil
}

// standBy does not return in a bystander's process, and does nothing in another.
func standBy() {
	url := os.Getenv(bystanderVariable)
	if url == "" {
		return
	}
	var blocked atomic.Bool
	report := func(gap time.Duration, err error) {
		seen := observation{Gap: gap, Blocked: blocked.Load()}
		if err != nil {
			seen.Error = "the bystander failed: " + err.Error()
		}
		if json.NewEncoder(os.Stdout).Encode(seen) != nil || err != nil {
			os.Exit(1)
		}
	}
	channel, err := connectBystander(url, &blocked)
	report(0, err)
	signals := make(chan struct{})
	go func() {
		for _, err := os.Stdin.Read(make([]byte, 1)); err == nil; _, err = os.Stdin.Read(make([]byte, 1)) {
			signals <- struct{}{}
		}
		os.Exit(0)
	}()
	for {
		<-signals
		report(longestGap(channel, signals))
	}
}

func connectBystander(url string, blocked *atomic.Bool) (*amqp091.Channel, error) {
	// Without heartbeats, a node that stands still shows as a gap and not as a failure.
	connection, err := amqp091.Dial(url + "/?heartbeat=0")
	if err != nil {
		return nil, err
	}
	notices := connection.NotifyBlocked(make(chan amqp091.Blocking))
	go func() {
		for range notices {
			blocked.Store(true)
		}
	}()
	channel, err := connection.Channel()
	if err != nil {
		return nil, err
	}
	return channel, channel.Confirm(false)
}

func longestGap(channel *amqp091.Channel, over <-chan struct{}) (longest time.Duration, err error) {
	pace := time.NewTicker(bystanderPace)
	defer pace.Stop()
	message := amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: make([]byte, probeBodySize)}
	for last := time.Now(); ; {
		confirmation, err := channel.PublishWithDeferredConfirm("", bystanderQueue, false, false, message)
		if err != nil {
			return 0, fmt.Errorf("it cannot publish: %w", err)
		}
		select {
		case <-confirmation.Done():
		case <-time.After(gapCeiling):
			<-over
			return gapCeiling, nil
		}
		if !confirmation.Acked() {
			return 0, fmt.Errorf("its message was refused after %v", time.Since(last).Round(time.Millisecond))
		}
		longest, last = max(longest, time.Since(last)), time.Now()
		select {
		case <-over:
			return longest, nil
		case <-pace.C:
		}
	}
}
