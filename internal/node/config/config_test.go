package config

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

const secret = "0123456789abcdef0123456789abcdef"

func secretFile(t *testing.T, contents string) string {
	path := filepath.Join(t.TempDir(), "clé (copy 2).TXT")
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func inUTF16(text string) string {
	data, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(text)))
	return string(data)
}

func TestASecretIsTheSameHoweverItsFileWasSaved(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(secretFile(t, secret), link); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"in the variable":     secret,
		"pasted with a space": " " + secret + "\n",
		"no line end":         secretFile(t, secret),
		"Unix":                secretFile(t, secret+"\n"),
		"Windows":             secretFile(t, secret+"\r\n"),
		"old Mac":             secretFile(t, secret+"\r"),
		"Notepad":             secretFile(t, "\ufeff"+secret+"\r\n"),
		"echo in cmd.exe":     secretFile(t, secret+" \r\n"),
		"blank lines":         secretFile(t, "\n\t"+secret+"\n  \n\n"),
		"no-break space":      secretFile(t, secret+"\u00a0\n"),
		"mounted as a link":   link,
	} {
		if got, err := ReadSecret(SecretVariable, value); got != secret || err != nil {
			t.Errorf("%s: got %q (%v)", name, got, err)
		}
	}
}

func TestBase64ThatStartsWithASlashIsASecret(t *testing.T) {
	for _, value := range []string{"/" + secret, "/a/" + secret + "=", "/a/b+" + secret} {
		if got, err := ReadSecret(SecretVariable, value); got != value || err != nil {
			t.Errorf("%s: got %q (%v)", value, got, err)
		}
	}
}

func TestABadSecretIsRefusedWithItsCause(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, test := range map[string]struct{ value, cause string }{
		"unset":                  {"", "needs a secret"},
		"one short":              {secret[1:], "too short"},
		"long only in bytes":     {strings.Repeat("é", 31), "too short"},
		"long only with padding": {secretFile(t, secret[1:]+"\r\n"), "too short"},
		"empty file":             {secretFile(t, ""), "too short"},
		"PowerShell":             {secretFile(t, inUTF16("\ufeff"+secret+"\r\n")), "not UTF-8"},
		"UTF-16 without a mark":  {secretFile(t, inUTF16(secret)), "not UTF-8"},
		"Latin-1":                {secretFile(t, secret+"\xe9"), "not UTF-8"},
		"large file":             {secretFile(t, strings.Repeat(secret, 129)), "up to 4096 bytes"},
		"directory":              {t.TempDir(), "not a file"},
		"mistyped path":          {"/no/such/directory/warren/cluster-secret", "looks like a path"},
		"mistyped relative path": {"./no/such/directory/warren/cluster-secret", "looks like a path"},
	} {
		got, err := ReadSecret(SecretVariable, test.value)
		if got != "" || err == nil || !strings.Contains(err.Error(), test.cause) || !strings.Contains(err.Error(), SecretVariable) {
			t.Errorf("%s: got %q and %v, want %q and the variable's name", name, got, err, test.cause)
		} else if strings.Contains(err.Error(), secret[1:]) {
			t.Errorf("%s: the error shows the secret: %v", name, err)
		}
	}
}

func TestCheckAcceptsGoodSettings(t *testing.T) {
	clustered := Default()
	clustered.Name, clustered.Cluster, clustered.Advertise = "nœud-1@rack.2", ":0", "[::1]:25672"
	clustered.Join = []string{"a.example:25672", "127.0.0.1:65535"}
	clustered.SuspectAfter, clustered.LostAfter = minTime, minTime
	for _, settings := range []Node{Default(), clustered} {
		if err := settings.Check(); err != nil {
			t.Errorf("%+v: %v", settings, err)
		}
	}
}

func TestCheckNamesTheFlagAtFault(t *testing.T) {
	for _, test := range []struct {
		want   string
		change func(*Node)
	}{
		{"--name", func(n *Node) { n.Name = "a b" }},
		{"--name", func(n *Node) { n.Name = "a/b" }},
		{"--name", func(n *Node) { n.Name = "a\r" }},
		{"--name", func(n *Node) { n.Name = "a\xff" }},
		{"--name", func(n *Node) { n.Name = strings.Repeat("n", maxNameLength+1) }},
		{"--data-dir", func(n *Node) { n.DataDirectory = "" }},
		{"add --cluster", func(n *Node) { n.Join = []string{"a:1"} }},
		{"add --cluster", func(n *Node) { n.Advertise = "a:1" }},
		{"--suspect-after", func(n *Node) { n.SuspectAfter = minTime - 1 }},
		{"time-out", func(n *Node) { n.OwnerTimeout = 0 }},
		{"time-out", func(n *Node) { n.ProposalTimeout = -time.Second }},
		{"time-out", func(n *Node) { n.HandshakeTimeout = time.Millisecond }},
		{"--lost-after", func(n *Node) { n.LostAfter = n.SuspectAfter - 1 }},
		{`--amqp "5672"`, func(n *Node) { n.AMQP = []string{"5672"} }},
		{"--amqp", func(n *Node) { n.AMQP = []string{"amqp://localhost:5672"} }},
		{"--http", func(n *Node) { n.HTTP = []string{"localhost:"} }},
		{"--cluster", func(n *Node) { n.Cluster = ":65536" }},
		{"--advertise", func(n *Node) { n.Cluster, n.Advertise = ":1", "::1:25672" }},
		{`--join "b"`, func(n *Node) { n.Cluster, n.Join = ":1", []string{"a:1", "b"} }},
	} {
		settings := Default()
		test.change(&settings)
		if err := settings.Check(); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: got %v, want %q", settings, err, test.want)
		}
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]Size{"0": 0, "4096": 4096, "512MB": 512e6, "2GiB": 2 << 30, "1.5 gib": 3 << 29, new(Size(256 << 20)).String(): 256 << 20} {
		if got := Size(-1); got.Set(text) != nil || got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
	for _, text := range []string{"", "-1MB", "much", "10%", "9EiB"} {
		if size := Size(7); size.Set(text) == nil || size != 7 {
			t.Errorf("%q was taken as %d", text, size)
		}
	}
}

func TestAWrappedSecretIsTheSameWithWindowsLineEnds(t *testing.T) {
	want, _ := ReadSecret(SecretVariable, secretFile(t, secret+"\n"+secret+"\n"))
	if got, err := ReadSecret(SecretVariable, secretFile(t, secret+"\r\n"+secret+"\r\n")); err == nil && got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNoMistypedPathBecomesTheSecret(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{"../secrets/production/warren-cluster-secret", "~/.config/warren/cluster-secret.txt", "secrets/production/warren-cluster.secret",
		"/warren-cluster-secret-production-a", "/etc/warren/clustersecretofproduction", "warren-cluster-secret-production.txt"} {
		if got, err := ReadSecret(SecretVariable, path); err == nil {
			t.Errorf("the secret is %q", got)
		}
	}
}

func TestADecimalCommaDoesNotMultiplyASize(t *testing.T) {
	if size := Size(0); size.Set("1,5GB") == nil && size != 1.5e9 {
		t.Errorf("1,5GB is %d bytes", size)
	}
}
