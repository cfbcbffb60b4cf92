package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/warrenmq/warren/test/harness"
)

// The page names a package and then its tests, on one line.
func TestReliabilityPageNamesOnlyTestsThatExist(t *testing.T) {
	t.Parallel()
	const page = "docs/reliability.md"
	text, err := os.ReadFile(filepath.Join(moduleRoot, page))
	harness.Check(t, err)
	mention := regexp.MustCompile(`\b((?:test|internal|cmd)/[\w/]+)|\b(?:Test|Fuzz)[A-Z0-9_]\w*`)
	checked := 0
	for i, line := range strings.Split(string(text), "\n") {
		directory := ""
		for _, match := range mention.FindAllStringSubmatch(line, -1) {
			switch name := match[0]; {
			case match[1] != "":
				directory = name
			case directory == "":
				t.Errorf("%s:%d names %s without its package", page, i+1, name)
			case !hasTest(t, directory, name):
				t.Errorf("%s:%d names %s, which is not in %s", page, i+1, name, directory)
			default:
				checked++
			}
		}
	}
	if checked == 0 {
		t.Errorf("%s names no test", page)
	}
}

// hasTest reads the sources, so that it also finds tests behind build tags.
func hasTest(t *testing.T, directory, name string) bool {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(moduleRoot, directory, "*_test.go"))
	harness.Check(t, err)
	for _, path := range paths {
		source, err := os.ReadFile(path)
		harness.Check(t, err)
		if strings.Contains(string(source), "\nfunc "+name+"(") {
			return true
		}
	}
	return false
}
