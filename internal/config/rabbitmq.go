package config

import (
	"cmp"
	"net"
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
	{"password_hashing_module", "password-hashing", words(map[string]string{
		"rabbit_password_hashing_sha256": "sha256", "rabbit_password_hashing_sha512": "sha512", "rabbit_password_hashing_md5": "md5",
	})},
	{"ssl_cert_login_from", "cert-login-from", synonyms(map[string]string{"subject_alt_name": "subject_alternative_name"})},
	{"ssl_cert_login_san_type", "cert-login-san-type", asWritten},
	{"ssl_cert_login_san_index", "cert-login-san-index", asWritten},
	{"heartbeat", "heartbeat", asWritten},
	{"channel_max", "channel-max", asWritten},
	{"frame_max", "frame-max", binarySize},
	{"max_message_size", "max-message-size", asWritten},
	{"handshake_timeout", "handshake-timeout", milliseconds},
	{"consumer_timeout", "consumer-timeout", milliseconds},
	{"disk_free_limit.relative", "disk-free-limit", timesMemory(1000)},
	{"disk_free_limit.absolute", "disk-free-limit", asWritten},
	{"vm_memory_high_watermark.relative", "memory-limit", timesMemory(1)},
	{"vm_memory_high_watermark.absolute", "memory-limit", asWritten},
	{"management.load_definitions", "definitions", asWritten},
	{"definitions.local.path", "definitions", asWritten},
	{"load_definitions", "definitions", asWritten},
	{"definitions.skip_if_unchanged", "skip-unchanged-definitions", boolean},
	{"management.path_prefix", "path-prefix", asWritten},
	{"management.login_session_timeout", "login-session-timeout", minutes},
	{"queue_master_locator", "queue-leader-locator", locator},
	{"queue_leader_locator", "queue-leader-locator", locator},
	{"default_queue_type", "default-queue-type", synonyms(map[string]string{"rabbit_classic_queue": "classic", "rabbit_quorum_queue": "quorum"})},
	{"log.console.formatter", "log-format", words(map[string]string{"plaintext": "text", "json": "json"})},
}

var (
	boolean    = only("true", "false")
	locator    = synonyms(map[string]string{"min-masters": "balanced", "least-leaders": "balanced"})
	tlsVersion = words(map[string]string{"tlsv1.3": "1.3", "tlsv1.2": "1.2", "tlsv1.1": "", "tlsv1": ""})
)

// translateRabbitMQ gives RabbitMQ's keys the meanings that they have there.
func (f *File) translateRabbitMQ() {
	for _, plain := range plainKeys {
		f.translate(plain.key, plain.flag, plain.convert)
	}
	f.translateLogLevel()
	f.take("definitions.import_backend", only("local_filesystem", "local", "rabbit_definitions_import_local_filesystem"))

	for _, kind := range [][2]string{{"listeners.tcp", "amqp"}, {"listeners.ssl", "amqps"}} {
		f.assignList(kind[1], f.takeAll(kind[0], listenerAddress))
		f.translate(kind[0], kind[1], only(none))
	}
	// RabbitMQ serves no plain HTTP when only HTTPS is set.
	plain, secured := f.translatePort("management.tcp", "http", "15672"), f.translatePort("management.ssl", "https", "15671")
	if _, own := f.entries[ownPrefix+"http"]; len(plain) == 0 && !own {
		f.assign("http", none, secured...)
	}
	f.translatePort("prometheus.tcp", "metrics", "15692")
	f.translate("prometheus.tcp.listener", "metrics", only(none))
	f.translateTLS("ssl_options", "tls")
	f.translateTLS("management.ssl", "https")

	f.assignList("auth-mechanisms", f.takeAll("auth_mechanisms", only(mechanisms...)))
	f.translateNames("default_user_tags", "default-user-tags")
	users := f.translateNames("loopback_users", "loopback-users")
	if _, named := f.entries["loopback_users.guest"]; len(users) > 0 && !named {
		f.warn(users[0], "replaces the default list, so guest may log in from anywhere; add loopback_users.guest = true")
	}
	f.translate("loopback_users", "loopback-users", only(none))
}

// assignList gives a flag the entries' values, without the empty ones.
func (f *File) assignList(flag string, entries []entry) {
	var items []string
	for _, e := range entries {
		if e.value != "" {
			items = append(items, e.value)
		}
	}
	f.assign(flag, cmp.Or(strings.Join(items, ","), none), entries...)
}

// translateNames lists each NAME with `prefix.NAME = true`.
func (f *File) translateNames(prefix, flag string) []entry {
	entries := f.takeAll(prefix, words(map[string]string{"true": "true", "false": ""}))
	for i, e := range entries {
		if e.value != "" {
			entries[i].value = strings.ReplaceAll(strings.TrimPrefix(e.key, prefix+"."), `\.`, ".")
		}
	}
	f.assignList(flag, entries)
	return entries
}

// translatePort joins prefix.ip and prefix.port. Without an address, a port is on all interfaces.
func (f *File) translatePort(prefix, flag, defaultPort string) []entry {
	ip, _ := f.take(prefix+".ip", ipAddress)
	port, _ := f.take(prefix+".port", portNumber)
	entries := present(ip, port)
	f.assign(flag, net.JoinHostPort(ip.value, cmp.Or(port.value, defaultPort)), entries...)
	return entries
}

func (f *File) translateTLS(prefix, flag string) {
	f.translate(prefix+".certfile", flag+"-cert", asWritten)
	f.translate(prefix+".keyfile", flag+"-key", asWritten)
	f.translate(prefix+".cacertfile", flag+"-ca", asWritten)

	versions := f.takeAll(prefix+".versions", tlsVersion)
	for _, version := range versions {
		if version.value == "" {
			f.warn(version, "is ignored: Warren speaks only TLS 1.2 and 1.3")
		}
	}
	f.assignList(flag+"-versions", versions)

	verify, _ := f.take(prefix+".verify", only("verify_peer", "verify_none"))
	insist, _ := f.take(prefix+".fail_if_no_peer_cert", boolean)
	clients := "required" // as on RabbitMQ 4, unless the second key says otherwise
	switch {
	case verify.value != "verify_peer":
		if clients = none; insist.value == "true" {
			f.warn(insist, "has no effect without %s.verify = verify_peer", prefix)
		}
	case insist.value == "false":
		clients = "optional"
	}
	f.assign(flag+"-client-certs", clients, present(verify, insist)...)
}

func present(entries ...entry) []entry {
	return slices.DeleteFunc(entries, func(e entry) bool { return e.key == "" })
}
