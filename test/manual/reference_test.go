// Package manual_test keeps the README and docs/ in step with the code.
package manual_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/warrenmq/warren/internal/cli"
	"github.com/warrenmq/warren/internal/node/config"
	"github.com/warrenmq/warren/test/harness"
)

const moduleRoot = "../.."

// read joins the files that some patterns match, but for tests.
func read(t *testing.T, patterns ...string) (text string) {
	t.Helper()
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(moduleRoot, pattern))
		if harness.Check(t, err); len(paths) == 0 {
			t.Fatalf("no file matches %s", pattern)
		}
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
			data, err := os.ReadFile(path)
			harness.Check(t, err)
			text += string(data)
		}
	}
	return text
}

// found has each text that a pattern's group matches.
func found(pattern, text string) map[string]bool {
	all := map[string]bool{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all[match[1]] = true
	}
	return all
}

func expectWithin(t *testing.T, complaint string, some, all map[string]bool) {
	t.Helper()
	if missing := slices.DeleteFunc(slices.Sorted(maps.Keys(some)), func(name string) bool { return all[name] }); len(missing) > 0 || len(some) == 0 {
		t.Errorf("%s: %v, of %d", complaint, missing, len(some))
	}
}

// firstCells are those of a page's tables.
func firstCells(text string) string {
	return strings.Join(regexp.MustCompile(`(?m)^\|[^|]*`).FindAllString(text, -1), "\n")
}

const flagPattern = `--([a-z][a-z0-9-]*)`

func names(flags *pflag.FlagSet) map[string]bool {
	all := map[string]bool{}
	flags.VisitAll(func(flag *pflag.Flag) { all[flag.Name] = true })
	return all
}

func settings() map[string]bool { return names(new(config.Node).Flags()) }

func TestEverySettingHasItsRow(t *testing.T) {
	documented := found(flagPattern, firstCells(read(t, "docs/configuration.md")))
	expectWithin(t, "docs/configuration.md has no row for", settings(), documented)
	expectWithin(t, "docs/configuration.md has a row for no setting", documented, settings())
}

func TestEveryCommandAndFlagIsDescribed(t *testing.T) {
	page := read(t, "docs/commands.md")
	commands, flags := map[string]bool{}, map[string]bool{}
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		commands[command.Name()] = true
		maps.Copy(flags, names(command.LocalFlags()))
		for _, child := range command.Commands() {
			if !child.Hidden {
				visit(child)
			}
		}
	}
	visit(cli.NewCommand())
	expectWithin(t, "docs/commands.md does not name the commands", commands, found(`([a-z_]+)`, strings.Join(slices.Collect(maps.Keys(found("`([^`\n]+)`", page))), " ")))
	documented := found(flagPattern, page)
	expectWithin(t, "docs/commands.md names flags that no command has", documented, flags)
	maps.Copy(documented, settings())
	expectWithin(t, "docs/commands.md does not name the flags", flags, documented)
}

func TestEveryQueueArgumentHasItsRow(t *testing.T) {
	const pattern = "[\"`](x-[a-z-]+)[\"`]"
	code := found(pattern, read(t, "internal/cluster/catalog/settings.go", "internal/cluster/catalog/records.go", "internal/cluster/catalog/holdings.go",
		"internal/cluster/catalog/parts.go", "internal/broker/topology/arguments.go"))
	documented := found(pattern, firstCells(read(t, "docs/arguments.md")))
	expectWithin(t, "docs/arguments.md has a row for no argument", documented, code)
	maps.Copy(documented, found(pattern, read(t, "docs/arguments.md")))
	expectWithin(t, "docs/arguments.md does not name", code, documented)
}

func TestEveryLinkLeadsToAFileAndAHeading(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(moduleRoot, "docs/*.md"))
	harness.Check(t, err)
	for _, page := range append(pages, filepath.Join(moduleRoot, "README.md"), filepath.Join(moduleRoot, "CONTRIBUTING.md")) {
		page = strings.TrimPrefix(page, moduleRoot+"/")
		for link := range found(`\]\(([^):]+)\)`, read(t, page)) {
			path, heading, _ := strings.Cut(link, "#")
			if path = filepath.Join(filepath.Dir(page), path); strings.HasPrefix(link, "#") {
				path = page
			}
			if _, err := os.Stat(filepath.Join(moduleRoot, path)); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, link)
			} else if heading != "" && !anchors(read(t, path))[heading] {
				t.Errorf("%s links to %s, which has no such heading", page, link)
			}
		}
	}
}

func anchors(text string) map[string]bool {
	all := map[string]bool{}
	for heading := range found(`(?m)^#+ (.*)`, text) {
		all[strings.ReplaceAll(regexp.MustCompile(`[^a-z0-9 _-]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-")] = true
	}
	return all
}
