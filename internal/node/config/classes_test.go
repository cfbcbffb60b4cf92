package config

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func schemaKeys(t *testing.T) []string {
	text, err := os.ReadFile("testdata/rabbitmq-keys.txt")
	if err != nil {
		t.Fatal(err)
	}
	_, keys, _ := strings.Cut(string(text), "\n")
	return strings.Fields(regexp.MustCompile(`\$\w+`).ReplaceAllString(keys, "1"))
}

// surroundings are the lines without which some honoured keys have no effect, on RabbitMQ too.
func surroundings(key string) string {
	for start, lines := range map[string]string{
		"management.listener.ssl_opts.": "management.listener.ssl = true",
		"ssl_options.crl_sources.":      "ssl_options.crl_check = true",
		"distribution.":                 "cluster_formation.classic_config.nodes.1 = rabbit@localhost\nwarren.cluster_secret = " + secret,
		"cluster_formation.target":      "cluster_formation.peer_discovery_backend = dns\ncluster_formation.dns.hostname = localhost",
	} {
		if strings.HasPrefix(key, start) {
			return lines
		}
	}
	return ""
}

func TestEachOfRabbitMQsKeysIsTreatedAsItsClassSays(t *testing.T) {
	counts := map[class]int{}
	for _, key := range schemaKeys(t) {
		r := ruleFor(key)
		if r == nil {
			t.Errorf("%s is in no class", key)
			continue
		}
		counts[r.class]++
		_, file, err := load(t, key+" = 7\n"+surroundings(key))
		var fits bool
		switch warnings := fmt.Sprint(file.Warnings); r.class {
		case honoured:
			fits = file.used[key] || key == "ssl_options.crl_sources.1.timeout" // which is for a source that stops the start
		case harmless:
			// Any key for a TLS port opens it, and it then needs a certificate.
			fits = strings.Contains(warnings, key+" has no effect: ") && (err == nil || strings.Contains(err.Error(), "needs a certificate"))
		case fatal:
			fits = strings.Contains(fmt.Sprint(err), "line 1: "+key+" cannot be honoured")
		}
		if !fits {
			t.Errorf("%s is %s, and gave %v and %v", key, r.class, file.Warnings, err)
		}
	}
	if len(counts) != 3 {
		t.Errorf("the classes have %v keys", counts)
	}
	t.Log(counts)
}

func TestNoKeyThatRestrictsAccessIsHarmless(t *testing.T) {
	restricts := regexp.MustCompile(`^(auth_backends|http_dispatch.auth|auth_mechanisms|loopback|anonymous|credential_validator|trust_store|listeners|default_limits|` +
		`prometheus.auth|management.(login|disable_basic|restrictions|hsts|csp|headers)|` +
		`(ssl_options|management.ssl|management.listener.ssl_opts|prometheus.ssl).(verify|fail_if|crl|ciphers|versions|depth|cacert))`)
	for _, key := range schemaKeys(t) {
		if restricts.MatchString(key) && ruleFor(key).class == harmless {
			t.Errorf("%s is harmless", key)
		}
	}
}

func TestAFatalKeyMayAskForWhatWarrenDoes(t *testing.T) {
	_, file, err := load(t, `auth_backends.1 = internal
		auth_backends.2.authn = rabbit_auth_backend_internal
		management.disable_basic_auth = False
		vhost_max = infinity
		quorum_queue.initial_cluster_size = 3`)
	if err != nil || len(file.Warnings) > 0 {
		t.Errorf("got %v and %v", file.Warnings, err)
	}
}

func TestEveryFatalKeyIsNamedAtOnce(t *testing.T) {
	_, _, err := load(t, "auth_backends.1 = internal\nauth_backends.2 = ldap\nheartbeat = 1\ndefault_users.a.password = hunter2")
	lines := strings.Split(fmt.Sprint(err), "\n")
	if len(lines) != 2 || !strings.Contains(lines[0], "line 2: auth_backends.2") || !strings.Contains(lines[1], "line 4: default_users.a.password") || strings.Contains(lines[1], "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestAKeyInNoSchemaStopsTheStartIfItMayMatter(t *testing.T) {
	for key, want := range map[string]string{
		"ssl_options.verfy":           "did you mean ssl_options.verify?",
		"Default_Pass":                "did you mean default_pass?",
		"auth_backend.1":              "did you mean auth_backends.*?",
		"warren.tls_client_cert":      "did you mean warren.tls_client_certs?",
		"managment.tcp.ip":            "did you mean management.tcp.ip?",
		"disk_free_limit":             "did you mean disk_free_limit.relative or disk_free_limit.absolute?",
		"management.of_a_later_kind":  "may be meant to restrict access",
		"ip_range_plugin.allow.1":     "may be meant to restrict access",
		"deduplication.cache_seconds": "",
	} {
		_, file, err := load(t, key+" = 1")
		if want == "" && (err != nil || len(file.Warnings) != 1) || want != "" && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v and %v, want %q", key, file.Warnings, err, want)
		}
	}
}

func TestCipherSuitesDecideTheVersions(t *testing.T) {
	const all13 = "TLS_AES_256_GCM_SHA384 TLS_AES_128_GCM_SHA256 TLS_CHACHA20_POLY1305_SHA256"
	for names, want := range map[string]string{
		"":                                       "[303 304] []",
		all13:                                    "[304] []",
		all13 + " ECDHE-ECDSA-CHACHA20-POLY1305": "[303 304] [cca9]",
		"TLS_AES_256_GCM_SHA384 ECDHE-RSA-AES256-GCM-SHA384":                   "[303] [c030]",
		"ECDHE-RSA-AES128-SHA TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256 RC4-SHA": "[303] [c013 c02b]",
	} {
		security := defaultTLS()
		security.Ciphers = strings.Fields(names)
		versions, suites := security.Offer()
		if slices.Sort(suites); fmt.Sprintf("%x %x", versions, suites) != want {
			t.Errorf("%s: got %x and %x, want %s", names, versions, suites, want)
		}
	}
}
