package config

import (
	"slices"
	"strings"
)

// A class says what Warren does with one of RabbitMQ's keys.
type class string

const (
	// An honoured key has its meaning.
	honoured class = "honoured"
	// A harmless key gets a warning. Doing without it lets nobody in and loses no message.
	harmless class = "harmless"
	// A fatal key stops the start, unless its value asks for what Warren does anyway.
	fatal class = "fatal"
)

// A rule puts keys in a class.
type rule struct {
	class class
	// keys have spaces between them. A * at the end stands for any rest, and TLS at the start for each of tlsSections.
	keys string
	// reason is why the keys are not honoured. usual are the values of a fatal key that are fine.
	reason string
	usual  []string
}

var tlsSections = []string{"ssl_options", "management.ssl", "management.listener.ssl_opts", "prometheus.ssl"}

const oneDataDirectory = "Warren keeps all its data in --data-dir"

// rules cover the schemas of RabbitMQ 3.13 to 4.3 and of the plugins that come with it. The first that fits counts.
var rules = []rule{
	{class: honoured, keys: `listeners.tcp listeners.tcp.* listeners.ssl listeners.ssl.* proxy_protocol handshake_timeout
		stream.listeners.tcp stream.listeners.tcp.* stream.listeners.ssl stream.listeners.ssl.* stream.frame_max
		stream.advertised_host stream.advertised_port stream.advertised_tls_host stream.advertised_tls_port
		TLS.certfile TLS.keyfile TLS.cacertfile TLS.verify TLS.fail_if_no_peer_cert TLS.depth TLS.versions.* TLS.ciphers.* TLS.crl_check TLS.crl_sources.*
		management.tcp.ip management.tcp.port management.ssl.ip management.ssl.port management.listener.ip management.listener.port management.listener.ssl
		management.path_prefix management.login_session_timeout management.hsts.policy management.csp.policy management.headers.content_type_options
		management.headers.xss_protection management.headers.frame_options management.headers.referrer_policy
		prometheus.tcp.ip prometheus.tcp.port prometheus.tcp.listener prometheus.ssl.ip prometheus.ssl.port prometheus.path
		prometheus.return_per_object_metrics prometheus.authentication.enabled
		default_user default_pass default_vhost default_user_tags.* default_permissions.configure default_permissions.write default_permissions.read
		loopback_users loopback_users.* anonymous_login_user anonymous_login_pass auth_mechanisms.* password_hashing_module
		ssl_cert_login_from ssl_cert_login_san_type ssl_cert_login_san_index
		heartbeat channel_max max_channels_per_connection session_max_per_connection link_max_per_session
		connection_max max_connections ranch_connection_max frame_max max_message_size consumer_timeout
		vm_memory_high_watermark.relative vm_memory_high_watermark.absolute total_memory_available_override_value disk_free_limit.relative disk_free_limit.absolute
		load_definitions management.load_definitions definitions.local.path definitions.import_backend definitions.skip_if_unchanged
		cluster_name cluster_formation.peer_discovery_backend cluster_formation.classic_config.nodes.* cluster_formation.dns.hostname
		cluster_formation.target_cluster_size_hint distribution.listener.interface distribution.listener.port_range.min
		queue_master_locator queue_leader_locator default_queue_type
		log.default.level log.console log.console.level log.console.formatter log.file log.file.level`},

	{fatal, "auth_backends.* http_dispatch.auth_backends.*", "Warren logs in only its own users, which is the back end internal", []string{"internal", "rabbit_auth_backend_internal"}},
	{fatal, "management.oauth_enabled management.enable_uaa management.disable_basic_auth", "Warren's HTTP ports take passwords, and have no OAuth 2", off},
	{fatal, "credential_validator.validation_backend", "Warren has no rules for new passwords", []string{"rabbit_credential_validator_accept_everything"}},
	{fatal, "credential_validator.min_length credential_validator.regexp", "Warren has no rules for new passwords", nil},
	{fatal, "trust_store.*", "Warren has no list of allowed certificates; trust their authority, and revoke the others", nil},
	{fatal, "TLS.cert TLS.key.* TLS.cacerts.*", "Warren reads certificates and keys only from PEM files; use certfile, keyfile and cacertfile", nil},
	{fatal, "management.restrictions.operator_policy_changes.disabled management.restrictions.quorum_queue_replica_operations.disabled",
		"Warren cannot keep administrators from that", off},
	{fatal, "default_users.* default_policies.* default_limits.*", "Warren gives a new vhost no users, policies or limits by itself; put them in --definitions", nil},
	{fatal, "channel_max_per_node consumer_max_per_channel vhost_max cluster_queue_limit cluster_exchange_limit",
		"Warren has no such limit; give each vhost or user its limits", []string{"infinity"}},
	{fatal, "queue_types.classic.enabled queue_types.quorum.enabled queue_types.stream.enabled", "Warren cannot forbid a type of queue; --default-replication-factor gives any queue copies", on},
	{fatal, "quorum_queue.initial_cluster_size quorum_queue.continuous_membership_reconciliation.target_group_size",
		"a quorum queue would have only three copies; ask for more with the policy key replication-factor", []string{"1", "2", "3"}},
	{fatal, "message_interceptors.incoming.*", "Warren adds no timestamps or node names to messages", nil},
	{fatal, "message_interceptors.*", "Warren adds no timestamps or node names to messages", off},
	{fatal, "prevent_startup_if_node_was_reset", "Warren starts on an empty data directory as a new node", off},

	{class: harmless, reason: "Warren lacks that protocol", keys: "mqtt.* web_mqtt.* stomp.* web_stomp.*"},
	{class: harmless, reason: "it is for the plugin that RabbitMQ 3 had", keys: "amqp1_0.*"},
	{class: harmless, reason: "Warren's streams have the node's own heartbeat, buffers and links", keys: "stream.*"},
	{class: harmless, reason: "it belongs to a back end that is not in use", keys: `auth_ldap.* auth_http.* auth_oauth2.* auth_cache.* management.oauth_*
		management.uaa_* definitions.https.url definitions.tls.* aws.* cluster_formation.aws.* cluster_formation.consul.* cluster_formation.etcd.*
		cluster_formation.k8s.* cluster_formation.proxy.*`},
	{class: harmless, reason: "Warren lacks that feature", keys: `federation.* shovel.* amqp_client.* amqp10_client.* runtime_parameters.limits.* tracing.*
		event_exchange.* exchange_types.local_random.enabled cluster_tags.* node_tags.* product.name product.version motd_file reverse_dns_lookups
		management.require_auth_for_api_reference`},
	{class: harmless, reason: "Warren answers no other site's pages", keys: "management.cors.*"},
	{class: harmless, reason: "Warren always permits those that it has", keys: "deprecated_features.permit.*"},
	{class: harmless, reason: "Warren compares a declaration with its queue by its own rules", keys: "quorum_queue.property_equivalence.relaxed_checks_on_redeclaration"},
	{class: harmless, reason: "Warren takes only keys that are not encrypted", keys: "TLS.password"},
	{class: harmless, reason: "Warren's TLS never renegotiates or resumes, orders its suites itself, and has no DHE or pre-shared keys", keys: `TLS.honor_cipher_order
		TLS.honor_ecc_order TLS.client_renegotiation TLS.secure_renegotiate TLS.reuse_sessions TLS.dh TLS.dhfile TLS.psk_identity ssl_allow_poodle_attack`},
	{class: harmless, reason: "Warren has one log, on stderr", keys: "log.* TLS.log_alert TLS.log_level management.http_log_dir http_dispatch.access_log_dir"},
	{class: harmless, reason: oneDataDirectory, keys: "raft.data_dir"},
	{class: harmless, reason: "Warren's nodes join, and deal with failures, by their own rules", keys: `cluster_partition_handling cluster_partition_handling.*
		cluster_keepalive_interval net_ticktime cluster_formation.node_type cluster_formation.registration.enabled cluster_formation.internal_lock_retries
		cluster_formation.lock_retry_limit cluster_formation.lock_retry_timeout cluster_formation.discovery_retry_limit cluster_formation.discovery_retry_interval
		cluster_formation.node_cleanup.* cluster_formation.randomized_startup_delay_range.* distribution.listener.port_range.max
		quorum_queue.continuous_membership_reconciliation.* consumer_disconnected_timeout vhost_restart_strategy`},
	{class: harmless, reason: "Warren keeps its statistics by its own rules", keys: `collect_statistics collect_statistics_interval management.rates_mode
		management.disable_stats management.enable_queue_totals management.sample_retention_policies.* management.db_cache_multiplier management_agent.*
		prometheus.filter_aggregated_queue_metrics_pattern`},
	{class: harmless, reason: "Warren's ports have their own buffers, bounds and time-outs", keys: `tcp_listen_options tcp_listen_options.* num_acceptors.* ssl_options
		ssl_handshake_timeout initial_frame_max TLS.bypass_pem_cache TLS.backlog TLS.max_connections TLS.compress TLS.idle_timeout TLS.inactivity_timeout
		TLS.request_timeout TLS.shutdown_timeout TLS.max_keepalive management.listener.ssl_opts management.listener.server.* management.http.max_body_size
		management.http.hide_allow_header management.definitions.require_json_extension
		management.tcp.max_connections management.tcp.compress management.tcp.idle_timeout management.tcp.inactivity_timeout
		management.tcp.request_timeout management.tcp.shutdown_timeout management.tcp.max_keepalive
		prometheus.tcp.max_connections prometheus.tcp.compress prometheus.tcp.idle_timeout prometheus.tcp.inactivity_timeout
		prometheus.tcp.request_timeout prometheus.tcp.shutdown_timeout prometheus.tcp.max_keepalive`},
	{class: harmless, reason: "it tunes a part of RabbitMQ that Warren does not have", keys: `erlang.K hipe_compile background_gc_enabled background_gc_target_interval
		socket_writer.gc_threshold default_worker_pool_size delegate_count management.delegate_count management.credential_encryption_secret sysmon_handler.*
		vm_memory_high_watermark_paging_ratio vm_memory_calculation_strategy memory_monitor_interval mirroring_sync_batch_size mirroring_sync_max_throughput
		mnesia_table_loading_retry_timeout mnesia_table_loading_retry_limit metadata_store.* message_store_shutdown_timeout queue_index_embed_msgs_below
		raft.* classic_queue.default_version definitions.hashing.algorithm quorum_queue.commands_soft_limit quorum_queue.compute_checksums
		quorum_queue.compress_mem_tables quorum_queue.max_append_entries_rpc_batch_size quorum_queue.snapshot_chunk_size quorum_queue.segment_* quorum_queue.wal_*`},
}

var on, off = []string{"true"}, []string{"false"}

func (r *rule) patterns() (patterns []string) {
	for key := range strings.FieldsSeq(r.keys) {
		option, isTLS := strings.CutPrefix(key, "TLS")
		if !isTLS {
			patterns = append(patterns, key)
			continue
		}
		for _, section := range tlsSections {
			patterns = append(patterns, section+option)
		}
	}
	return patterns
}

// ruleFor returns nil for a key that is in no schema.
func ruleFor(key string) *rule {
	for i := range rules {
		if slices.ContainsFunc(rules[i].patterns(), func(pattern string) bool {
			start, isOpen := strings.CutSuffix(pattern, "*")
			return key == pattern || isOpen && strings.HasPrefix(key, start)
		}) {
			return &rules[i]
		}
	}
	return nil
}

// judgeTheRest deals with the keys that no flag has taken.
func (f *File) judgeTheRest() {
	for key, e := range f.entries {
		if f.used[key] {
			continue
		}
		switch r := ruleFor(key); {
		case r == nil:
			f.judgeUnknown(e)
		case r.class == honoured:
			f.warn(e, "has no effect with the other settings")
		case r.class == harmless:
			f.warn(e, "has no effect: %s", r.reason)
		default:
			if e, good := f.take(key, asWritten); good && !slices.Contains(r.usual, strings.ToLower(e.value)) {
				f.refuse(e, "cannot be honoured: %s; remove the key to start without it", r.reason)
			}
		}
	}
}
