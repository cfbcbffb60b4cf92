package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

func load(t *testing.T, text string, arguments ...string) (Node, *File, error) {
	t.Helper()
	return loadPath(t, secretFile(t, text), arguments...)
}

func loadPath(t *testing.T, path string, arguments ...string) (Node, *File, error) {
	t.Helper()
	settings := Default()
	flags := settings.Flags()
	if err := flags.Parse(arguments); err != nil {
		t.Fatal(err)
	}
	file, err := Load(&settings, flags, path)
	if err == nil {
		err = file.Locate(settings.Check())
	}
	return settings, file, err
}

func TestKeysHaveRabbitMQsMeanings(t *testing.T) {
	t.Setenv("PORT", "5673")
	const pair = "\nssl_options.certfile = c\nssl_options.keyfile = k"
	for text, change := range map[string]func(*Node){
		"":                                func(*Node) {},
		"listeners.tcp.default = $(PORT)": func(n *Node) { n.AMQP = []string{":5673"} },
		"listeners.tcp.2 = ::1:2\nlisteners.tcp.1 = 127.0.0.1:1": func(n *Node) { n.AMQP = []string{"127.0.0.1:1", "[::1]:2"} },
		"listeners.tcp = none\nlisteners.tcp.1 = 1":              func(n *Node) { n.AMQP = nil },
		"management.tcp.port = 80":                               func(n *Node) { n.HTTP = []string{":80"} },
		"management.tcp.ip = ::1":                                func(n *Node) { n.HTTP = []string{"[::1]:15672"} },
		"prometheus.tcp.port = 9":                                func(n *Node) { n.Metrics = []string{":9"} },
		"management.ssl.port = 443" + pair: func(n *Node) {
			n.HTTP, n.HTTPS, n.AMQPSecurity.CertificateFile, n.AMQPSecurity.KeyFile = nil, []string{":443"}, "c", "k"
		},
		"ssl_options.verify = verify_peer":                                             func(n *Node) { n.AMQPSecurity.Clients = "required" },
		"ssl_options.verify = verify_peer\nssl_options.fail_if_no_peer_cert = false":   func(n *Node) { n.AMQPSecurity.Clients = "optional" },
		"ssl_options.versions.1 = tlsv1.2\nssl_options.versions.2 = tlsv1.1":           func(n *Node) { n.AMQPSecurity.Versions = []string{"1.2"} },
		"loopback_users = none":                                                        func(n *Node) { n.LoopbackUsers = nil },
		"loopback_users.guest = false":                                                 func(n *Node) { n.LoopbackUsers = nil },
		`loopback_users.a\.b = true`:                                                   func(n *Node) { n.LoopbackUsers = []string{"guest", "a.b"} },
		"default_user_tags.management = true\ndefault_user_tags.administrator = false": func(n *Node) { n.DefaultUserTags = []string{"management"} },
		"auth_mechanisms.2 = PLAIN\nauth_mechanisms.1 = EXTERNAL":                      func(n *Node) { n.Mechanisms = []string{"EXTERNAL", "PLAIN"} },
		"password_hashing_module = rabbit_password_hashing_sha512":                     func(n *Node) { n.PasswordHashing = "sha512" },
		`default_permissions.read = ^a\.b$`:                                            func(n *Node) { n.DefaultPermissions.Read = `^a\.b$` },
		"cluster_name = $(default_user)-1\ndefault_user = a":                           func(n *Node) { n.ClusterName, n.DefaultUser = "a-1", "a" },
		"management.path_prefix = mq/a/":                                               func(n *Node) { n.PathPrefix = "/mq/a" },
		"management.path_prefix = /":                                                   func(*Node) {},
		"management.login_session_timeout = 5":                                         func(n *Node) { n.LoginSessionTimeout = 5 * time.Minute },
		"definitions.skip_if_unchanged = false":                                        func(n *Node) { n.SkipUnchangedDefinitions = false },
		"management.listener.port = 80\nmanagement.listener.ssl = false":               func(n *Node) { n.HTTP = []string{":80"} },
		"management.listener.ip = ::1\nmanagement.tcp.port = 80":                       func(n *Node) { n.HTTP = []string{":80", "[::1]:15672"} },
		"management.listener.ssl = True\nmanagement.listener.ssl_opts.certfile = c\nmanagement.listener.ssl_opts.keyfile = k": func(n *Node) {
			n.HTTP, n.HTTPS, n.HTTPSecurity.CertificateFile, n.HTTPSecurity.KeyFile = nil, []string{":15672"}, "c", "k"
		},
		"management.ssl.certfile = c\nmanagement.ssl.keyfile = k": func(n *Node) {
			n.HTTP, n.HTTPS, n.HTTPSecurity.CertificateFile, n.HTTPSecurity.KeyFile = nil, []string{":15671"}, "c", "k"
		},
		"prometheus.ssl.certfile = c\nprometheus.ssl.keyfile = k": func(n *Node) {
			n.MetricsTLS, n.MetricsSecurity.CertificateFile, n.MetricsSecurity.KeyFile = []string{":15691"}, "c", "k"
		},
		"prometheus.tcp.listener = 127.0.0.1:9":                                                func(n *Node) { n.Metrics = []string{"127.0.0.1:9"} },
		"proxy_protocol = True\nloopback_users.guest = FALSE\nlog.file = False":                func(n *Node) { n.ProxyProtocol, n.LoopbackUsers = true, nil },
		"anonymous_login_user = None":                                                          func(n *Node) { n.AnonymousUser = none },
		"handshake_timeout = infinity":                                                         func(n *Node) { n.HandshakeTimeout = 8760 * time.Hour },
		"ssl_cert_login_san_type = other_name":                                                 func(n *Node) { n.CertificateNameType = "other_name" },
		"max_channels_per_connection = 5\nconnection_max = infinity":                           func(n *Node) { n.ChannelMax = 5 },
		"total_memory_available_override_value = 1GB":                                          func(n *Node) { n.MemoryLimit = 6e8 },
		"total_memory_available_override_value = 1GB\nvm_memory_high_watermark.relative = 0.5": func(n *Node) { n.MemoryLimit = 5e8 },
		"frame_max = 64KB":                                                          func(n *Node) { n.FrameMax = 64 << 10 },
		"consumer_timeout = 1800000":                                                func(n *Node) { n.ConsumerTimeout = 30 * time.Minute },
		"vm_memory_high_watermark.relative = 0.5":                                   func(n *Node) { n.MemoryLimit = Size(totalMemory() / 2) },
		"vm_memory_high_watermark.absolute = 2Gi":                                   func(n *Node) { n.MemoryLimit = 2 << 30 },
		"disk_free_limit.relative = 2.0":                                            func(n *Node) { n.DiskFreeLimit = Size(2 * totalMemory()) },
		"disk_free_limit.absolute = 2GB\ndisk_free_limit.relative = 2.0":            func(n *Node) { n.DiskFreeLimit = 2e9 },
		"queue_master_locator = min-masters":                                        func(*Node) {},
		"definitions.import_backend = local_filesystem\ndefinitions.local.path = .": func(n *Node) { n.Definitions = "." },
		"warren.heartbeat = 1\nheartbeat = 2":                                       func(n *Node) { n.Heartbeat = 1 },
		"warren.cluster = :1\nwarren.join = a:1, b:2":                               func(n *Node) { n.Cluster, n.Join = ":1", []string{"a:1", "b:2"} },
	} {
		want := Default()
		change(&want)
		if got, _, err := load(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %v\n got %+v\nwant %+v", text, err, got, want)
		}
	}
}

// The expected values are those that RabbitMQ 4.2's parser gives.
func TestValuesAreReadAsRabbitMQReadsThem(t *testing.T) {
	for written, want := range map[string]string{
		"b # c": "b", "b#c": "b", "'b#c'": "b#c", "'b#c' # d": "b#c", "'b' # it's": "b", "' b '": " b ", "''": "", "'b": "'b", "it's": "it's",
		`"b"`: `"b"`, `"b#c"`: `"b`, "b;c": "b;c", `b\`: `b\`, "`b`": "`b`", "b = c": "b = c",
	} {
		if got, _, err := load(t, "cluster_name = "+written+"\nheartbeat = 1\n"); err != nil || got.ClusterName != want || got.Heartbeat != 1 {
			t.Errorf("%s: got %q (%v), want %q", written, got.ClusterName, err, want)
		}
	}
}

func TestAFileIsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "default_user = zoë\n\n# a = comment\ndefault_vhost = 注文\n"
	for name, text := range map[string]string{
		"clean":           clean,
		"Notepad":         "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"marked comment":  "\ufeff# first\n" + clean,
		"old Mac":         strings.ReplaceAll(clean, "\n", "\r"),
		"tabs":            strings.NewReplacer(" ", "\t", "\n", "\t\n\t").Replace(clean),
		"no-break spaces": strings.ReplaceAll(clean, " ", "\u00a0"),
		"no spaces":       strings.ReplaceAll(clean, " ", ""),
		"no last newline": strings.TrimSpace(clean),
		"Latin-1 comment": "# caf\xe9\n" + clean,
	} {
		if got, file, err := load(t, text); err != nil || got.DefaultUser != "zoë" || got.DefaultVhost != "注文" || len(file.Warnings) > 0 {
			t.Errorf("%s: got %q, %q, %v and %v", name, got.DefaultUser, got.DefaultVhost, file.Warnings, err)
		}
	}
}

func TestABadFileIsRefusedWithLineAndCause(t *testing.T) {
	for text, cause := range map[string]string{
		"default_pass hunter2":                                           "key = value",
		"default_pass hunter2=x":                                         "key = value",
		"hunter2=":                                                       "missing",
		"[section]":                                                      "key = value",
		"include more.conf":                                              "not supported",
		"default_pass = 'hunter2' x":                                     "closing quote",
		"default_pass = hunter2\xe9":                                     "UTF-8",
		"default_pass = a$(hunter2)":                                     "neither a key nor a variable",
		"default_pass = encrypted:hunter2":                               "encrypted",
		"default_pass = ''":                                              "empty",
		"cluster_name = $(cluster_name)":                                 "itself",
		"default_vhost = " + strings.Repeat("v", 256):                    "255 bytes",
		"default_user = " + strings.Repeat("u", 256):                     "255 bytes",
		"cluster_name = " + strings.Repeat("c", 256):                     "255 bytes",
		"log.file.level = loud":                                          "debug",
		"management.path_prefix = /a/../{b}":                             "write a path",
		"management.login_session_timeout = 0":                           "1s or more",
		"ssl_options.crl_check = peer":                                   "needs revocation lists",
		"ssl_options.crl_sources.1 = http\nssl_options.crl_check = true": "fetches no",
		"ssl_options.fail_if_no_peer_cert = true":                        "verify_peer",
		"ssl_options.ciphers.1 = DES-CBC3-SHA":                           "no cipher suite",
		"ssl_options.ciphers.1 = TLS_AES_256_GCM_SHA384\nlisteners.ssl.1 = 1\nssl_options.certfile = c\nssl_options.keyfile = k": "TLS 1.3 all of",
		"management.listener.ssl = true\nmanagement.ssl.port = 1":                                                                "both set up HTTPS",
		"management.hsts.policy = max-age=1\x1b":                                                                                 "printable",
		"auth_mechanisms.1 = ANONYMOUS\nanonymous_login_user = none":                                                             "nobody log in",
		"warren.proxy_networks = 10.0.0.0/33":                                                                                    "write networks",
		"auth_ldap.queries.tags = '''":                                                                                           "several lines",
		"heartbeat = 60s":                                                                                                        "0 to 65535",
		"frame_max = 2MB":                                                                                                        "4096 to 1048576",
		"max_message_size = 536870912":                                                                                           "128 MiB",
		"consumer_timeout = 30m":                                                                                                 "milliseconds",
		"handshake_timeout = 1":                                                                                                  "200ms",
		"vm_memory_high_watermark.relative = 0,4":                                                                                "0 to 1",
		"listeners.tcp.1 = 70000":                                                                                                "65535",
		"listeners.ssl.1 = 5671":                                                                                                 "needs a certificate",
		"listeners.tcp.1 = 127.0.0.1:15672":                                                                                      "is taken",
		"auth_mechanisms.1 = GSSAPI":                                                                                             "PLAIN",
		"default_queue_type = heap":                                                                                              "classic, quorum",
		"default_permissions.read = *":                                                                                           "not a pattern",
		"definitions.import_backend = https":                                                                                     "Warren fetches no definitions",
		"load_definitions = missing.json":                                                                                        "no such file",
		"warren.lost_after = 1ms":                                                                                                "below",
		"warren.lost_after = soon":                                                                                               "duration",
	} {
		_, _, err := load(t, "# first\r\n\r\n"+text)
		if got := fmt.Sprint(err); !strings.Contains(got, "line 3") || !strings.Contains(got, cause) || strings.Contains(got, "hunter2") {
			t.Errorf("%q: got %v, want line 3 and %q", text, err, cause)
		}
	}
	for text, cause := range map[string]string{inUTF16("\ufeffheartbeat = 1"): "UTF-8", strings.Repeat("#", maxFileSize+1): "1 MiB"} {
		if _, _, err := load(t, text); !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestWarningsNameLinesAndNeverValues(t *testing.T) {
	_, file, err := load(t, "auth_ldap.password = $(hunter2)\nheartbeat = 1\nheartbeat = 2\ndefault_pass = hunter2#hunter2\nmqtt.default_pass = hunter2\nplugin.size = hunter2")
	if err != nil {
		t.Fatal(err)
	}
	var lines []int
	for _, warning := range file.Warnings {
		lines = append(lines, warning.Line)
	}
	if fmt.Sprint(lines) != "[1 2 4 5 6]" || strings.Contains(fmt.Sprint(file.Warnings), "hunter2") {
		t.Errorf("got %v", file.Warnings)
	}
}

func TestAForeignKeyOfAnyFormIsOnlyAWarning(t *testing.T) {
	for _, key := range []string{"auth_oauth2.scope_aliases.api://x", "a/b", "a.b+c*", "amqp://ada:hunter2@host?heartbeat"} {
		_, file, err := load(t, key+" = 1")
		if err != nil || len(file.Warnings) != 1 || strings.Contains(file.Warnings[0].Text, "hunter2") {
			t.Errorf("%s: got %v and %v", key, file.Warnings, err)
		}
	}
}

func TestTheLogIsAsVerboseAsAnyOutputThatIsOn(t *testing.T) {
	for keys, want := range map[string]string{
		"console.level=critical":                             "error",
		"file.level=warning":                                 "warning",
		"console.level=critical file.level=debug":            "debug",
		"console.level=none file.level=info":                 "info",
		"console=true file.level=none":                       "info",
		"file.level=none":                                    "info",
		"file.level=none default.level=warning":              "warning",
		"console=true file.level=error default.level=debug":  "debug",
		"console=false console.level=debug file.level=error": "error",
		"console.level=error file=rabbit.log":                "info",
		"console=false file=false":                           "info",
		"console.level=none file=false":                      "none",
		"console.level=none file.level=none":                 "none",
		"default.level=none":                                 "none",
	} {
		if got, _, err := load(t, "log."+strings.ReplaceAll(keys, " ", "\nlog.")); err != nil || got.LogLevel != want {
			t.Errorf("%s: got %s (%v), want %s", keys, got.LogLevel, err, want)
		}
	}
}

func TestAFlagBeatsTheFileAndHidesNoMistakeInIt(t *testing.T) {
	got, file, err := load(t, "heartbeat = 1\nchannel_max = 2", "--heartbeat=60")
	if err != nil || got.Heartbeat != 60 || file.Source("heartbeat") != "" || file.Source("channel-max") != "line 2: channel_max" {
		t.Errorf("got %d, %q and %v", got.Heartbeat, file.Source("channel-max"), err)
	}
	if _, _, err := load(t, "heartbeat = soon", "--heartbeat=60"); err == nil {
		t.Error("the bad value passed")
	}
}
