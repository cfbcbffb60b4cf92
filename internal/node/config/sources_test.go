package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestMain keeps the developer's own RabbitMQ out of the tests.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "RABBITMQ_") {
			_ = os.Unsetenv(name) // the name is valid
		}
	}
	m.Run()
}

// directoryOf writes files, and returns the path of rabbitmq.conf among them.
func directoryOf(t *testing.T, files map[string]string) string {
	directory := filepath.Join(t.TempDir(), "rabbit [1]")
	for name, text := range files {
		path := filepath.Join(directory, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(directory, "rabbitmq.conf")
}

func TestConfDIsReadInOrderAfterTheFile(t *testing.T) {
	path := directoryOf(t, map[string]string{
		"rabbitmq.conf":            "heartbeat = 1\nchannel_max = 1\ndefault_user = ada\nlisteners.tcp.1 = 1",
		"conf.d/20-b.conf":         "heartbeat = 3\ncluster_name = $(default_user)",
		"conf.d/10-a.conf":         "\ufeffheartbeat = 2\r\nchannel_max = 2\r\nlisteners.tcp.2 = 2",
		"conf.d/30.conf.dpkg-old":  "heartbeat = 4",
		"conf.d/._30.conf":         "\x00",
		"conf.d/40.conf/more.conf": "heartbeat = 5",
	})
	got, file, err := loadPath(t, path)
	if text := fmt.Sprintln(got.Heartbeat, got.ChannelMax, got.ClusterName, got.AMQP, err); text != "3 2 ada [:1 :2] <nil>\n" {
		t.Errorf("got %s", text)
	}
	if source := file.Source("heartbeat"); !strings.HasSuffix(source, "20-b.conf, line 1: heartbeat") {
		t.Errorf("the source is %s", source)
	}
	_, _, err = loadPath(t, directoryOf(t, map[string]string{"rabbitmq.conf": "", "conf.d/a.conf": "\nauth_backends.1 = ldap"}))
	if !strings.Contains(fmt.Sprint(err), "a.conf, line 2: auth_backends.1") {
		t.Errorf("got %v", err)
	}
}

func TestErlangTermsBesideTheFileStopTheStart(t *testing.T) {
	for text, refused := range map[string]bool{
		"":                          false,
		"%% nothing yet\r\n[\r\n].": false,
		"\ufeff[{rabbit, [\n% {auth_backends, [x]}\n]}, {'rabbitmq_management', []}].\n": false,
		"[\n  {rabbit, [\n    {consumer_timeout, undefined}\n  ]}\n].":                   false,
		"[{rabbit, [{consumer_timeout, undefined}, {tcp_listeners, []}]}].":              true,
		"[{rabbit, [{auth_backends, [rabbit_auth_backend_ldap]}]}].":                     true,
		`[{rabbit, [{default_pass, <<"100%">>}]}].`:                                      true,
	} {
		for _, name := range []string{"advanced.config", "rabbitmq.config"} {
			_, _, err := loadPath(t, directoryOf(t, map[string]string{"rabbitmq.conf": "", name: text}))
			if (err != nil) != refused || refused && !strings.Contains(err.Error(), name) {
				t.Errorf("%s with %q: got %v", name, text, err)
			}
		}
	}
}

func TestRabbitMQsVariablesNameTheFiles(t *testing.T) {
	path := directoryOf(t, map[string]string{"rabbitmq.conf": "heartbeat = 1", "conf.d/a.conf": "heartbeat = 2", "other/a.conf": "channel_max = 3"})
	t.Setenv("RABBITMQ_CONFIG_FILE", strings.TrimSuffix(path, ".conf"))
	if got, _, err := loadPath(t, ""); err != nil || got.Heartbeat != 2 {
		t.Errorf("got %d (%v)", got.Heartbeat, err)
	}
	t.Setenv("RABBITMQ_CONFIG_FILES", filepath.Join(filepath.Dir(path), "other"))
	if got, _, err := loadPath(t, ""); err != nil || got.Heartbeat != 1 || got.ChannelMax != 3 {
		t.Errorf("got %d and %d (%v)", got.Heartbeat, got.ChannelMax, err)
	}
	for _, variable := range []string{"RABBITMQ_ADVANCED_CONFIG_FILE", "RABBITMQ_CONFIG_FILE", "RABBITMQ_CONFIG_FILES"} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, filepath.Join(t.TempDir(), "mistyped", "*.conf"))
			if _, _, err := loadPath(t, ""); !strings.Contains(fmt.Sprint(err), "mistyped") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestRabbitMQsVariablesBeatItsKeysAndNotWarrens(t *testing.T) {
	t.Setenv("RABBITMQ_DEFAULT_USER", "$(ada)#")
	t.Setenv("RABBITMQ_DEFAULT_PASS_FILE", secretFile(t, "\ufeffpä ss\r\n"))
	t.Setenv("RABBITMQ_DEFAULT_VHOST", "shop")
	got, file, err := load(t, "default_user = bob\nwarren.default_vhost = own")
	if err != nil || got.DefaultUser != "$(ada)#" || got.DefaultPassword != "pä ss" || got.DefaultVhost != "own" || file.Source("default-user") != "RABBITMQ_DEFAULT_USER" {
		t.Errorf("got %q, %q, %q and %v", got.DefaultUser, got.DefaultPassword, got.DefaultVhost, err)
	}
	if got, _, _ := loadPath(t, "", "--default-user", "eve"); got.DefaultUser != "eve" || got.DefaultVhost != "shop" {
		t.Errorf("without a file, got %q and %q", got.DefaultUser, got.DefaultVhost)
	}
}

func TestVariablesThatMayRestrictAccessStopTheStart(t *testing.T) {
	for name, value := range map[string]string{
		"RABBITMQ_SSL_VERIFY": "verify_peer", "RABBITMQ_MANAGEMENT_SSL_CERTFILE": "c", "RABBITMQ_DEFAULT_PASS_FILE": "missing",
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 2 -rabbit tcp_listeners []",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			if _, _, err := loadPath(t, ""); !strings.Contains(fmt.Sprint(err), name) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestTheImageOpensNoPortThatTheFileCloses(t *testing.T) {
	const pair = "\nssl_options.certfile = c\nssl_options.keyfile = k"
	for text, want := range map[string]string{
		"": "[:5672] [:15672]",
		"listeners.tcp = none\nlisteners.ssl.1 = 5671\nmanagement.ssl.port = 15671" + pair: "[] []",
		"listeners.tcp.1 = 127.0.0.1:1\nmanagement.tcp.ip = 127.0.0.1":                     "[127.0.0.1:1] [127.0.0.1:15672]",
	} {
		if got, _, err := load(t, text, "--all-interfaces"); err != nil || fmt.Sprint(got.AMQP, got.HTTP) != want {
			t.Errorf("%q: got %v and %v (%v), want %s", text, got.AMQP, got.HTTP, err, want)
		}
	}
	t.Setenv("RABBITMQ_NODE_PORT", "5673")
	for text, want := range map[string]string{"": "[127.0.0.1:5673]", "listeners.tcp = none": "[]"} {
		if got, _, err := load(t, text); err != nil || fmt.Sprint(got.AMQP) != want {
			t.Errorf("%q: got %v (%v), want %s", text, got.AMQP, err, want)
		}
	}
	_, file, _ := load(t, "listeners.tcp = none", "--amqp", ":5672")
	if warnings := fmt.Sprint(file.Warnings); !strings.Contains(warnings, "line 1: listeners.tcp gives way to --amqp") {
		t.Errorf("a flag has reopened the port, with the warnings %s", warnings)
	}
}

func TestTheFirstUserGetsNoWellKnownPasswordByAccident(t *testing.T) {
	for text, refused := range map[string]bool{
		"default_user = ada\nlisteners.tcp.1 = 5672":                            true,
		"default_user = ada\nwarren.all_interfaces = true":                      true,
		"default_user = ada\nlisteners.tcp.1 = 5672\ndefault_pass = guest":      false,
		"default_user = ada\nlisteners.tcp.1 = 5672\nloopback_users.ada = true": false,
		"default_user = ada":     false,
		"listeners.tcp.1 = 5672": false,
	} {
		if got, _, err := load(t, text); err != nil || (got.CheckFirstUser() != nil) != refused {
			t.Errorf("%q: got %v and %v", text, err, got.CheckFirstUser())
		}
	}
}
