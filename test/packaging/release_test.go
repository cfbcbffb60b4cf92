//go:build packaging && linux

package packaging_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/warrenmq/warren/internal/base/version"
	"github.com/warrenmq/warren/test/harness"
)

// overlaid runs a shell script in which /etc, /usr and /var keep their changes in a directory, so that the machine gets none.
func overlaid(directory, script string, arguments ...string) *exec.Cmd {
	return outside([]string{"CHANGES=" + directory}, append([]string{"unshare", "--mount", "sh", "-ec", `
		for each in etc usr var; do
			mkdir -p "$CHANGES/$each" "$CHANGES/work-$each"
			mount -t overlay overlay -o "lowerdir=/$each,upperdir=$CHANGES/$each,workdir=$CHANGES/work-$each" "/$each"
		done
		mount -t tmpfs tmpfs /run
		` + script, "sh"}, arguments...)...)
}

func TestDebianPackageInstallsAndServesAsItsUser(t *testing.T) {
	harness.Isolate(t, func() string {
		directory := t.TempDir()
		run(t, nil, filepath.Join(root, "deploy/release"), directory, "linux/"+runtime.GOARCH)
		return directory
	}, func(built string) {
		changes, archive := t.TempDir(), "warren_"+version.Warren+"_linux_"+runtime.GOARCH
		inside := func(script string, arguments ...string) string {
			t.Helper()
			output, err := try(overlaid(changes, script, arguments...))
			harness.Check(t, err)
			return output
		}
		inside(`cd "$1"; sha256sum --check SHA256SUMS; tar -xzf "$2.tar.gz"; dpkg --install warren_*.deb`, built, archive)
		harness.Equal(t, "modes", inside(`stat -c '%U:%G %a' /var/lib/warren /etc/warren/warren.conf`), "warren:warren 700\nroot:warren 640\n")

		inside(`cmp "$1/LICENSE" "$2/LICENSE"; cmp "$1/LICENSE" /usr/share/doc/warren/copyright`, root, filepath.Join(built, archive))

		unit := inside(`cat /usr/lib/systemd/system/warren.service`)
		setting := func(key string) string {
			return regexp.MustCompile(`(?m)^` + key + `=(.*)`).FindStringSubmatch(unit)[1]
		}
		reloader := inside(`dpkg-query --search "*/bin/$1" | cut -d: -f1`, strings.Fields(setting("ExecReload"))[0])
		harness.Match(t, "dependencies", inside(`dpkg-query --show --showformat '${Depends}' warren`), "…"+strings.TrimSpace(reloader)+"…")
		t.Run("service", func(t *testing.T) {
			passMessage(t, filepath.Join(built, archive, "warren"), func() *exec.Cmd {
				return overlaid(changes, `exec setpriv --init-groups --no-new-privs --bounding-set=-all "$@"`,
					append([]string{"--reuid=" + setting("User"), "--regid=" + setting("Group")}, strings.Fields(setting("ExecStart"))...)...)
			})
		})
		harness.Match(t, "what a purge leaves", inside(`dpkg --purge warren >/dev/null; test ! -e /usr/bin/warren; ls /var/lib/warren`), "…messages…")
	})
}

func TestEveryExampleInThePackagedSettingsIsASetting(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	text := regexp.MustCompile(`(?m)^# ([a-z_.]+ = )`).ReplaceAllString(read(t, filepath.Join(root, "deploy/debian/warren.conf")), "$1")
	path := filepath.Join(directory, "warren.conf")
	harness.Check(t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "/etc/warren", directory)), 0o600))
	run(t, nil, "sh", "-ec", `cd "$0"; openssl rand -hex 32 >secret
		openssl req -x509 -newkey ed25519 -noenc -subj /CN=localhost -keyout key.pem -out certificate.pem`, directory)
	output, err := outside(nil, filepath.Join(install(t, root), "warren"), "config", "check", path).CombinedOutput()
	if err != nil || strings.Contains(strings.ToLower(string(output)), "warning") || !strings.Contains(string(output), "10.0.0.3:25672") {
		t.Fatalf("%v: %s", err, output)
	}
}

func TestFreshCloneInstallsAndServes(t *testing.T) {
	harness.Isolate(t, func() string {
		clone := t.TempDir()
		run(t, nil, "git", "clone", "--quiet", root, clone)
		directory := install(t, clone)
		harness.Check(t, os.RemoveAll(clone))
		return directory
	}, func(directory string) {
		warren, data := filepath.Join(directory, "warren"), t.TempDir()
		passMessage(t, warren, func() *exec.Cmd { return outside(nil, warren, "serve", "--data-dir", data) })
	})
}
