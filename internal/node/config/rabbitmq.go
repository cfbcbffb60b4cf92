package config

import (
	"slices"
	"strings"
)

// plainKeys are RabbitMQ's keys that stand for one flag each. Of two for the same flag, the later counts.
var plainKeys = []struct {
	key, flag string
	convert   conversion
}{
	{"cluster_name", "cluster-name", asWritten},
	{"proxy_protocol", "proxy-protocol", boolean},
	{"default_user", "default-user", asWritten},
	{"default_pass", "default-pass", unencrypted},
	{"default_vhost", "default-vhost", asWritten},
	{"default_permissions.configure", "default-configure", asWritten},
	{"default_permissions.write", "default-write", asWritten},
	{"default_permissions.read", "default-read", asWritten},
	{"anonymous_login_user", "anonymous-user", synonyms(map[string]string{none: none})},
	{"anonymous_login_pass", "anonymous-pass", unencrypted},
	{"password_hashing_module", "password-hashing", words(map[string]string{
		"rabbit_password_hashing_sha256": "sha256", "rabbit_password_hashing_sha512": "sha512", "rabbit_password_hashing_md5": "md5",
	})},
	{"ssl_cert_login_from", "cert-login-from", synonyms(map[string]string{"subject_alt_name": "subject_alternative_name"})},
	{"ssl_cert_login_san_type", "cert-login-san-type", asWritten},
	{"ssl_cert_login_san_index", "cert-login-san-index", asWritten},
	{"heartbeat", "heartbeat", asWritten},
	{"channel_max", "channel-max", asWritten},
	{"max_channels_per_connection", "channel-max", asWritten},
	{"session_max_per_connection", "session-max", asWritten},
	{"link_max_per_session", "link-max", asWritten},
	{"ranch_connection_max", "max-connections", connectionLimit},
	{"connection_max", "max-connections", connectionLimit},
	{"max_connections", "max-connections", connectionLimit},
	{"frame_max", "frame-max", binarySize},
	{"max_message_size", "max-message-size", asWritten},
	{"handshake_timeout", "handshake-timeout", milliseconds("8760h")},
	{"consumer_timeout", "consumer-timeout", milliseconds("0")},
	{"management.load_definitions", "definitions", asWritten},
	{"definitions.local.path", "definitions", asWritten},
	{"load_definitions", "definitions", asWritten},
	{"definitions.skip_if_unchanged", "skip-unchanged-definitions", boolean},
	{"management.path_prefix", "path-prefix", asWritten},
	{"management.login_session_timeout", "login-session-timeout", minutes},
	{"prometheus.path", "metrics-path", asWritten},
	{"prometheus.return_per_object_metrics", "metrics-per-object", boolean},
	{"prometheus.authentication.enabled", "metrics-login", boolean},
	{"queue_master_locator", "queue-leader-locator", locator},
	{"queue_leader_locator", "queue-leader-locator", locator},
	{"default_queue_type", "default-queue-type", synonyms(map[string]string{"rabbit_classic_queue": "classic", "rabbit_quorum_queue": "quorum", "rabbit_stream_queue": "stream"})},
	{"log.console.formatter", "log-format", words(map[string]string{"plaintext": "text", "json": "json"})},
}

var (
	boolean         = only("true", "false")
	locator         = synonyms(map[string]string{"min-masters": "balanced", "least-leaders": "balanced"})
	connectionLimit = synonyms(map[string]string{"infinity": "-1"})
	localBackends   = []string{"local_filesystem", "local", "rabbit_definitions_import_local_filesystem", "rabbitmq_definitions_import_local_filesystem"}
)

// translateRabbitMQ gives RabbitMQ's keys the meanings that they have there.
func (f *File) translateRabbitMQ() {
	for _, plain := range plainKeys {
		f.translate(plain.key, plain.flag, plain.convert)
	}
	f.translateMemory()
	f.translateLogLevel()
	f.translateListeners()
	if backend, good := f.take("definitions.import_backend", asWritten); good && !slices.Contains(localBackends, strings.ToLower(backend.value)) {
		f.refuse(backend, "cannot be honoured: Warren fetches no definitions; save them, and name that file in load_definitions")
	}

	f.assignList("auth-mechanisms", f.takeAll("auth_mechanisms", only(mechanisms...)))
	f.assignList("default-user-tags", f.takeNames("default_user_tags"))
	// On RabbitMQ, naming any user lets guest in from anywhere. Here only a line that says so does.
	users := f.takeNames("loopback_users")
	if _, named := f.entries["loopback_users.guest"]; named {
		f.assignList("loopback-users", users)
	} else {
		f.assign("loopback-users", strings.Join(slices.Concat(Default().LoopbackUsers, valuesOf(users)), ","), users...)
	}
	f.translate("loopback_users", "loopback-users", only(none))
}

// takeNames gives each entry `prefix.NAME = true` the value NAME, and the others none.
func (f *File) takeNames(prefix string) []entry {
	entries := f.takeAll(prefix, words(map[string]string{"true": "true", "false": ""}))
	for i, e := range entries {
		if e.value != "" {
			entries[i].value = strings.ReplaceAll(strings.TrimPrefix(e.key, prefix+"."), `\.`, ".")
		}
	}
	return entries
}
