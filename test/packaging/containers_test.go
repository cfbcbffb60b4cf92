//go:build packaging && linux

package packaging_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v2"

	"github.com/warrenmq/warren/test/harness"
)

const secret, password = "0123456789abcdef0123456789abcdef", "ripe-avocados"

// A container is what an orchestrator would give the image.
type container struct {
	hostname, dnsName, volume string
	arguments, variables      []string
	// name is what the node must call itself, if not hostname. file is its rabbitmq.conf, if it has one.
	name, file string
	// probes are ports and paths.
	probes []string
}

func TestComposeFileFormsACluster(t *testing.T) {
	harness.Isolate(t, func() string { return install(t, root) }, func(directory string) {
		compose := []string{filepath.Join(root, ".ci/compose/bin/docker-compose"), "--file", filepath.Join(root, "deploy/compose/compose.yaml"), "config", "--format", "json"}
		if _, err := try(outside(nil, compose...)); err == nil || !strings.Contains(err.Error(), "set it to") {
			t.Errorf("without the secrets: %v", err)
		}
		var project struct {
			Services map[string]struct {
				Hostname    string
				Command     []string
				Environment map[string]string
				Volumes     []struct{ Target string }
			}
		}
		harness.Check(t, json.Unmarshal([]byte(run(t, []string{"WARREN_CLUSTER_SECRET=" + secret, "WARREN_DEFAULT_PASS=" + password}, compose...)), &project))
		var containers []container
		for name, service := range project.Services {
			c := container{hostname: service.Hostname, dnsName: name, volume: service.Volumes[0].Target, arguments: service.Command}
			for key, value := range service.Environment {
				c.variables = append(c.variables, key+"="+value)
			}
			containers = append(containers, c)
		}
		expectCluster(t, directory, containers)
	})
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

type statefulSet struct {
	Metadata struct{ Name string }
	Spec     struct {
		Replicas int
		Service  string `yaml:"serviceName"`
		Template struct {
			Spec struct {
				Containers []struct {
					Args []string
					Env  []struct {
						Name, Value string
						From        struct {
							Field  map[string]string `yaml:"fieldRef"`
							Secret map[string]string `yaml:"secretKeyRef"`
						} `yaml:"valueFrom"`
					}
					Readiness probe `yaml:"readinessProbe"`
					Liveness  probe `yaml:"livenessProbe"`
					Mounts    []struct {
						Path string `yaml:"mountPath"`
					} `yaml:"volumeMounts"`
				}
			}
		}
	}
}

func TestStatefulSetFormsACluster(t *testing.T) {
	harness.Isolate(t, func() string { return install(t, root) }, func(directory string) {
		var set statefulSet
		documents := strings.Split(read(t, filepath.Join(root, "deploy/kubernetes/warren.yaml")), "\n---\n")
		harness.Check(t, yaml.Unmarshal([]byte(documents[len(documents)-1]), &set))
		template := set.Spec.Template.Spec.Containers[0]
		var containers []container
		for i := range set.Spec.Replicas {
			pod := fmt.Sprint(set.Metadata.Name, "-", i)
			c := container{hostname: pod, dnsName: pod + "." + set.Spec.Service, volume: template.Mounts[0].Path, arguments: slices.Clone(template.Args)}
			sources := map[string]string{"metadata.name": pod, "cluster-secret": secret, "password": password}
			for _, variable := range template.Env {
				value := variable.Value + sources[variable.From.Field["fieldPath"]] + sources[variable.From.Secret["key"]]
				c.variables = append(c.variables, variable.Name+"="+value)
				for j := range c.arguments {
					c.arguments[j] = strings.ReplaceAll(c.arguments[j], "$("+variable.Name+")", value)
				}
			}
			for _, p := range []probe{template.Readiness, template.Liveness} {
				c.probes = append(c.probes, p.Get.Port+p.Get.Path)
			}
			containers = append(containers, c)
		}
		expectCluster(t, directory, containers)
	})
}

// likeRabbitMQs are three containers with one file, and the variables of RabbitMQ's image.
func likeRabbitMQs(file string, change func(*container)) (containers []container) {
	for _, host := range []string{"host3", "host1", "host2"} {
		c := container{hostname: host, dnsName: host, volume: "/var/lib/warren", arguments: []string{"serve"}, file: file + "\ndefault_queue_type = quorum", variables: []string{
			"RABBITMQ_CONFIG_FILE=/var/lib/rabbitmq", "RABBITMQ_ERLANG_COOKIE=ABCDEFGHIJKLMNOPQRST", "RABBITMQ_DEFAULT_USER=admin", "RABBITMQ_DEFAULT_PASS=" + password,
		}}
		change(&c)
		containers = append(containers, c)
	}
	return containers
}

func TestRabbitMQsListOfNodesFormsACluster(t *testing.T) {
	harness.Isolate(t, func() string { return install(t, root) }, func(directory string) {
		expectCluster(t, directory, likeRabbitMQs(`
			cluster_formation.peer_discovery_backend = rabbit_peer_discovery_classic_config
			cluster_formation.classic_config.nodes.1 = rabbit@host1
			cluster_formation.classic_config.nodes.2 = rabbit@host2
			cluster_formation.classic_config.nodes.3 = rabbit@host3`, func(c *container) { c.name = "rabbit@" + c.hostname }))
	})
}

// No node can look up another's host name, and only one address has a reverse name of its own.
func TestRabbitMQsDNSDiscoveryFormsACluster(t *testing.T) {
	harness.Isolate(t, func() string { return install(t, root) }, func(directory string) {
		expectCluster(t, directory, likeRabbitMQs(`
			cluster_formation.peer_discovery_backend = dns
			cluster_formation.dns.hostname = nodes.example`, func(c *container) {
			if c.dnsName = "nodes.example"; c.hostname == "host1" {
				c.dnsName += " one.example"
			}
		}))
	})
}

func address(index int) string { return fmt.Sprint("192.0.2.", 10+index) }

// expectCluster requires that the containers form a cluster, whose queues outlive their owner by default.
func expectCluster(t *testing.T, directory string, containers []container) {
	harness.Equal(t, "containers", len(containers), 3)
	warren, hosts := filepath.Join(directory, "warren"), filepath.Join(t.TempDir(), "hosts")
	var names string
	for i, c := range containers {
		names += address(i) + " " + c.dnsName + "\n"
	}
	harness.Check(t, os.WriteFile(hosts, []byte(names), 0o644))
	run(t, nil, "sh", "-ec", "ip link add bridge0 type bridge; ip address add 192.0.2.1/24 dev bridge0; ip link set bridge0 up")
	var servers []*server
	for i, c := range containers {
		servers = append(servers, c.start(t, i, warren, hosts))
	}
	through := func(index int) []string {
		return []string{"WARREN_URL=http://admin:" + password + "@" + address(index) + ":15672"}
	}
	for i, c := range containers {
		servers[i].await(t, "msg=ready")
		for _, probe := range c.probes {
			response, err := http.Get("http://" + address(i) + ":" + probe)
			harness.Check(t, err)
			harness.Check(t, response.Body.Close())
			harness.Equal(t, probe, response.StatusCode, http.StatusOK)
		}
	}
	harness.Eventually(t, func() error {
		if status, err := try(outside(through(1), warren, "cluster", "status")); !strings.HasPrefix(status, "All is well") || !strings.Contains(status, "3 of 3") {
			return fmt.Errorf("%s %w", status, err)
		}
		return nil
	})
	run(t, through(1), warren, "queue", "declare", "orders", "--on", cmp.Or(containers[0].name, containers[0].hostname))
	run(t, through(1), warren, "publish", "orders", "two avocados")
	_ = servers[0].stop(syscall.SIGKILL) // it reports the signal
	harness.Equal(t, "message", run(t, through(2), warren, "consume", "orders", "--count", "1"), "two avocados\n")
}

// start runs the Dockerfile's program as its user and with its variables, in a network, a host name and a volume of its own.
func (c container) start(t *testing.T, index int, warren, hosts string) *server {
	dockerfile := read(t, filepath.Join(root, "Dockerfile"))
	instruction := func(name string) string {
		return regexp.MustCompile(`(?m)^` + name + ` (.*)`).FindStringSubmatch(dockerfile)[1]
	}
	harness.Equal(t, "entry point", instruction("ENTRYPOINT"), `["/usr/bin/warren"]`)
	harness.Equal(t, "volume", c.volume, instruction("VOLUME"))
	user, group, _ := strings.Cut(instruction("USER"), ":")
	command := outside(nil, slices.Concat([]string{"unshare", "--net", "--uts", "--mount", "sh", "-ec", `
		ip link add eth0 type veth peer name "port$1" netns $PPID
		nsenter --net=/proc/$PPID/ns/net ip link set "port$1" master bridge0 up
		ip address add "$2/24" dev eth0; ip link set eth0 up; ip link set lo up
		hostname "$3"
		mount --bind "$4" /etc/hosts
		mount -t tmpfs tmpfs /var/lib
		mkdir "$5"; chown "$6:$7" "$5"; cp "$8" /var/lib/program
		printf %s "$9" >/var/lib/rabbitmq.conf
		user=$6 group=$7; shift 9
		exec setpriv --reuid="$user" --regid="$group" --clear-groups env -i "$@"`,
		"sh", fmt.Sprint(index), address(index), c.hostname, hosts, c.volume, user, group, warren, c.file,
	}, strings.Fields(instruction("ENV")), c.variables, []string{"/var/lib/program"}, c.arguments)...)
	return serve(t, command)
}
