//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/warrenmq/warren/bench/internal/rig"
	"github.com/warrenmq/warren/internal/cli/perf"
)

const (
	rabbitMQVersion = "4.2.5"
)

// rabbitMQ is an installation.
type rabbitMQ struct {
	server, portMapper string
	// path finds the installation's Erlang ahead of any other.
	path string
}

// prepareRabbitMQ uses the installation under prefix, or else the cached one,
// which it installs on first use.
func prepareRabbitMQ(ctx context.Context, prefix string) (*rabbitMQ, error) {
	if prefix != "" {
		return findRabbitMQ(prefix)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	prefix = filepath.Join(cache, "warren-peers", "rabbitmq-"+rabbitMQVersion)
	if _, err := os.Stat(prefix); errors.Is(err, os.ErrNotExist) {
		if err := installRabbitMQ(ctx, prefix); err != nil {
			return nil, err
		}
	}
	found, err := findRabbitMQ(prefix)
	if err != nil {
		return nil, fmt.Errorf("%w; remove that directory to install it anew", err)
	}
	return found, nil
}

func installRabbitMQ(ctx context.Context, prefix string) error {
	if _, err := exec.LookPath("micromamba"); err != nil {
		return errors.New("installing RabbitMQ needs micromamba; install that, or name an installation with --rabbitmq")
	}
	rig.Say("installing RabbitMQ %s from conda-forge in %s", rabbitMQVersion, prefix)
	err := rig.RunTool(ctx, nil, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", "rabbitmq-server="+rabbitMQVersion)
	if err != nil {
		// Half an installation would pass for a whole one next time.
		return errors.Join(fmt.Errorf("cannot install RabbitMQ: %w", err), os.RemoveAll(prefix))
	}
	return nil
}

// findRabbitMQ knows the layouts of conda-forge, system packages and the generic archive.
func findRabbitMQ(prefix string) (*rabbitMQ, error) {
	prefix, err := filepath.Abs(prefix)
	if err != nil {
		return nil, err
	}
	find := func(program string, directories ...string) (string, error) {
		for _, directory := range directories {
			if found, err := exec.LookPath(filepath.Join(prefix, directory, program)); err == nil {
				return found, nil
			}
		}
		return "", fmt.Errorf("there is no %s under %s", program, prefix)
	}
	server, err := find("rabbitmq-server", "lib/rabbitmq/sbin", "lib/rabbitmq/bin", "sbin")
	if err != nil {
		return nil, err
	}
	portMapper, err := find("epmd", "bin")
	if err != nil {
		if portMapper, err = exec.LookPath("epmd"); err != nil {
			return nil, fmt.Errorf("there is no Erlang under %s or in PATH: %w", prefix, err)
		}
	}
	return &rabbitMQ{server, portMapper, filepath.Dir(portMapper) + string(os.PathListSeparator) + os.Getenv("PATH")}, nil
}

func (*rabbitMQ) name() string { return "RabbitMQ" }

func (*rabbitMQ) queueType(r row) string { return r.queueType }

func (*rabbitMQ) data(c *rig.Cluster) string {
	return filepath.Join(c.Directory, rig.NodeName(0), "data")
}

// A quorum queue needs three copies to survive the loss of one.
func (*rabbitMQ) replication() replication { return replication{queueType: perf.Quorum, copies: 3} }

// The API does not name the metadata store's leader. The node that founded the
// cluster starts as that, and nothing has happened to unseat it.
func (*rabbitMQ) leader(_ context.Context, c *rig.Cluster) (*rig.Node, error) { return c.Nodes[0], nil }

func (r *rabbitMQ) launch(ctx context.Context, c *rig.Cluster, size int) error {
	var mapperPort int
	if err := errors.Join(c.Plan(size), c.Reserve(&mapperPort)); err != nil {
		return err
	}
	// Left to itself, Erlang would start a shared port mapper that never ends.
	mapper := exec.Command(r.portMapper, "-address", "127.0.0.1", "-port", strconv.Itoa(mapperPort))
	if _, err := c.Start("epmd", mapper, syscall.SIGKILL); err != nil {
		return err
	}
	if err := c.AwaitPort(ctx, mapperPort); err != nil {
		return err
	}
	// One at a time, so that each node finds a formed cluster to join.
	for index, node := range c.Nodes {
		command, err := r.configure(c, index, node, mapperPort)
		if err != nil {
			return err
		}
		// Its data is thrown away, so a slow, orderly shutdown would gain nothing.
		if node.Process, err = c.Start(rig.NodeName(index), command, syscall.SIGKILL); err != nil {
			return err
		}
		if err := c.AwaitPort(ctx, node.AMQP); err != nil {
			return err
		}
	}
	return c.AwaitMembers(ctx)
}

// configure writes a node's files, which set only addresses and membership.
func (r *rabbitMQ) configure(c *rig.Cluster, index int, n *rig.Node, mapperPort int) (*exec.Cmd, error) {
	directory := c.Directory
	home := filepath.Join(directory, rig.NodeName(index))
	configuration := []string{
		"listeners.tcp.default = " + rig.Loopback(n.AMQP),
		"management.tcp.ip = 127.0.0.1",
		"management.tcp.port = " + strconv.Itoa(n.HTTP),
		"cluster_formation.peer_discovery_backend = classic_config",
	}
	if c.Certificate != nil {
		configuration = append(configuration, "listeners.ssl.default = "+rig.Loopback(n.AMQPS), "ssl_options.verify = verify_none",
			"ssl_options.certfile = "+c.Certificate.File, "ssl_options.keyfile = "+c.Certificate.KeyFile)
	}
	plugins := "rabbitmq_management" // Warren's HTTP API is always on, so RabbitMQ runs its own as well
	if c.Streams {
		plugins, configuration = plugins+",rabbitmq_stream", append(configuration, "stream.listeners.tcp.1 = "+rig.Loopback(n.Stream))
	}
	for peer := range index + 1 {
		configuration = append(configuration, fmt.Sprintf("cluster_formation.classic_config.nodes.%d = %s", peer+1, rig.NodeName(peer)+rig.ErlangHost))
	}
	configurationFile, pluginsFile := filepath.Join(home, "rabbitmq.conf"), filepath.Join(home, "enabled_plugins")
	if err := errors.Join(
		os.Mkdir(home, 0o700),
		os.WriteFile(configurationFile, []byte(strings.Join(configuration, "\n")+"\n"), 0o600),
		os.WriteFile(pluginsFile, []byte("["+plugins+"].\n"), 0o600),
	); err != nil {
		return nil, err
	}

	command := exec.Command(r.server)
	command.Env = []string{
		"PATH=" + r.path,
		"LANG=C.UTF-8",
		// The nodes share the Erlang cookie that the first one writes here.
		"HOME=" + directory,
		// With this the script execs Erlang, so that the child is the broker itself.
		"RUNNING_UNDER_SYSTEMD=true",
		"ERL_EPMD_PORT=" + strconv.Itoa(mapperPort),
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"RABBITMQ_NODENAME=" + rig.NodeName(index) + rig.ErlangHost,
		"RABBITMQ_DIST_PORT=" + strconv.Itoa(n.Peer),
		"RABBITMQ_CONFIG_FILE=" + configurationFile,
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + pluginsFile,
		"RABBITMQ_MNESIA_BASE=" + filepath.Join(home, "data"),
		"RABBITMQ_LOG_BASE=" + filepath.Join(home, "log"),
		// These do not exist, which keeps a system-wide installation's files out.
		"RABBITMQ_CONF_ENV_FILE=" + filepath.Join(home, "rabbitmq-env.conf"),
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + filepath.Join(home, "advanced.config"),
	}
	return command, nil
}
