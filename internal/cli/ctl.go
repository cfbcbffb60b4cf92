package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const ctlTimeout = time.Minute

// A verb is one of rabbitmqctl's commands, carried out over the HTTP API.
//
// Its banner, its missing text and its paths are templates, in which $1 is the
// first argument and $vhost or ${apply-to} the value of a flag.
type verb struct {
	// usage also sets the number of arguments: [OPTIONAL], [ANY...].
	usage, summary, banner string
	scope                  scope
	flags                  func(*pflag.FlagSet)
	// columns are offered by help and completion. The unreported ones are only taken.
	columns, unreported []string
	// missing words a 404 that the scope does not explain.
	missing string
	// timeout is the default of --timeout, if that is not ctlTimeout.
	timeout time.Duration
	run     func(*invocation) error
}

// A scope names the objects that must exist for a verb to work.
type scope uint8

const (
	// inVhost gives the verb --vhost.
	inVhost scope = 1 << iota
	// ofUser means that the first argument is a user.
	ofUser
)

func newCtlCommand() *cobra.Command {
	ctl := newGroup("ctl", "Administer the cluster with rabbitmqctl's commands")
	shared := ctl.PersistentFlags()
	shared.BoolP("quiet", "q", false, "print no banner")
	shared.BoolP("silent", "s", false, "print no banner and no table headers")
	shared.Bool("no-table-headers", false, "print no table headers")
	shared.String("formatter", "table", "the output's `FORM`: table or json")
	shared.Uint32P("timeout", "t", 0, "wait this many `SECONDS` for the node (default 60; 300 for await_startup and definitions)")
	// This fails only for a flag that does not exist.
	_ = ctl.RegisterFlagCompletionFunc("formatter", cobra.FixedCompletions([]string{"table", "json"}, cobra.ShellCompDirectiveNoFileComp))

	for _, verb := range slices.Concat(userVerbs(), permissionVerbs(), vhostVerbs(), policyVerbs(), limitVerbs(),
		queueVerbs(), connectionVerbs(), definitionVerbs(), nodeVerbs()) {
		cmd := verb.command()
		// To find a verb that follows its flags, cobra must know which of them take a value.
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if ctl.Flags().Lookup(flag.Name) == nil {
				hidden := *flag
				hidden.Hidden = true
				ctl.Flags().AddFlag(&hidden)
			}
		})
		ctl.AddCommand(cmd)
	}
	return ctl
}

func (v verb) command() *cobra.Command {
	cmd := &cobra.Command{Use: v.usage, Short: v.summary, Args: v.checkArguments, RunE: v.execute, ValidArgsFunction: v.complete}
	if len(v.columns) > 0 {
		cmd.Long = v.summary + ".\n\nColumns: " + strings.Join(v.columns, ", ") + "."
	}
	if len(v.unreported) > 0 {
		cmd.Long += "\n\nTaken for rabbitmqctl's sake, and empty: " + strings.Join(v.unreported, ", ") + "."
	}
	if v.scope&inVhost != 0 {
		cmd.Flags().StringP(vhostFlag, "p", "/", "the virtual host")
	}
	if v.flags != nil {
		v.flags(cmd.Flags())
	}
	if strings.Contains(v.usage, "PASSWORD") {
		// The flag parser's own error would quote the password.
		cmd.SetFlagErrorFunc(func(cmd *cobra.Command, _ error) error {
			return usageError(cmd, errors.New("unknown or malformed flag; put -- before a password that starts with a dash"))
		})
	}
	return cmd
}

// checkArguments quotes none of them, since any may be a misplaced password.
func (v verb) checkArguments(cmd *cobra.Command, args []string) error {
	most := len(strings.Fields(v.usage)) - 1
	least := most - strings.Count(v.usage, "[")
	if strings.HasSuffix(v.usage, "...]") {
		most = math.MaxInt
	}
	switch {
	case len(args) < least:
		return fmt.Errorf("too few arguments; usage: %s %s", cmd.Parent().CommandPath(), v.usage)
	case len(args) > most:
		return fmt.Errorf("too many arguments; usage: %s %s", cmd.Parent().CommandPath(), v.usage)
	}
	return nil
}

func (v verb) complete(_ *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if strings.HasSuffix(v.usage, " FILE") && len(args) == 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return slices.DeleteFunc(slices.Clone(v.columns), func(column string) bool {
		return slices.Contains(args, column) || !strings.HasPrefix(column, prefix)
	}), cobra.ShellCompDirectiveNoFileComp
}

// execute prints nothing until the verb has succeeded, so that a failure is one line.
func (v verb) execute(cmd *cobra.Command, args []string) error {
	call := &invocation{cmd: cmd, ctx: cmd.Context(), args: args, banner: v.banner}
	if formatter := call.flag("formatter"); formatter != "table" && formatter != "json" {
		return usageError(cmd, fmt.Errorf("unknown formatter %q; choose table or json", formatter))
	}
	var err error
	if call.api, err = newAPIClient(cmd); err != nil {
		return err
	}
	call.api.timeout = cmp.Or(time.Duration(call.number("timeout"))*time.Second, v.timeout, ctlTimeout)
	if err := v.run(call); err != nil {
		return v.explain(call, err)
	}
	text := call.output.String()
	if call.banner != "" && call.talkative() {
		for _, line := range slices.Backward(strings.Split(call.banner, "\n")) {
			text = printable(call.expand(line)) + "\n" + text
		}
	}
	_, err = io.WriteString(cmd.OutOrStdout(), text)
	return err
}

// explain names the missing object, which the API's refusals do not.
func (v verb) explain(call *invocation, err error) error {
	refusal, ok := errors.AsType[*apiRefusal](err)
	if !ok || refusal.status != http.StatusNotFound && refusal.status != http.StatusBadRequest {
		return err
	}
	if v.scope&inVhost != 0 && errors.Is(call.get("/api/vhosts/$vhost", new(any)), errNotFound) {
		return fmt.Errorf("no vhost %q", call.flag(vhostFlag))
	}
	if v.scope&ofUser != 0 && errors.Is(call.get("/api/users/$1", new(any)), errNotFound) {
		return fmt.Errorf("no user %q", call.args[0])
	}
	if v.missing != "" && refusal.missing {
		return errors.New(call.expand(v.missing))
	}
	return err
}

// An invocation is one run of a verb.
type invocation struct {
	cmd    *cobra.Command
	ctx    context.Context
	api    apiClient
	args   []string
	banner string
	output strings.Builder
}

func (c *invocation) flag(name string) string  { return c.cmd.Flag(name).Value.String() }
func (c *invocation) enabled(name string) bool { return c.flag(name) == "true" }
func (c *invocation) wantsJSON() bool          { return c.flag("formatter") == "json" }

func (c *invocation) talkative() bool {
	return !c.enabled("quiet") && !c.enabled("silent") && !c.wantsJSON()
}

func (c *invocation) number(name string) int64 {
	number, _ := strconv.ParseInt(c.flag(name), 10, 64) // The flag has checked it.
	return number
}

func (c *invocation) variable(name string) string {
	if position, err := strconv.Atoi(name); err == nil {
		return c.args[position-1]
	}
	return c.flag(name)
}

func (c *invocation) expand(template string) string { return os.Expand(template, c.variable) }

// path refuses an empty name, which would address the collection above it.
func (c *invocation) path(template string) (path string, err error) {
	path = os.Expand(template, func(name string) string {
		value := c.variable(name)
		if value == "" {
			err = usageError(c.cmd, errors.New("a name is empty"))
		}
		return pathSegment(value)
	})
	return path, err
}

// literalSegment makes a name safe to append to a path's template.
func literalSegment(name string) string { return strings.ReplaceAll(pathSegment(name), "$", "%24") }

func (c *invocation) get(template string, into any) error {
	path, err := c.path(template)
	if err != nil {
		return err
	}
	return c.api.get(c.ctx, path, into)
}

func (c *invocation) put(template string, body object) error { return c.putIf(template, body, nil) }

func (c *invocation) putIf(template string, body object, condition http.Header) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return c.change(apiRequest{method: http.MethodPut, path: template, body: encoded, header: condition}, new(any))
}

func (c *invocation) delete(template string) error {
	return c.change(apiRequest{method: http.MethodDelete, path: template}, new(any))
}

// change decodes the answer if there is one.
func (c *invocation) change(request apiRequest, into any) (err error) {
	if request.path, err = c.path(request.path); err != nil {
		return err
	}
	answer, err := c.api.send(c.ctx, request)
	if err == nil && len(answer) > 0 {
		// Some other server's page must not pass for success.
		return c.api.decode(answer, into)
	}
	return err
}

// deleting is a verb that only deletes what a path names.
func deleting(template string) func(*invocation) error {
	return func(c *invocation) error { return c.delete(template) }
}

func (c *invocation) printLine(line string) { c.output.WriteString(printable(line) + "\n") }

// remark adds a line that, like the banner, is only for people.
func (c *invocation) remark(format string, values ...any) {
	if c.talkative() {
		c.printLine(fmt.Sprintf(format, values...))
	}
}

func (c *invocation) printJSON(document any, indent string) error {
	text, err := formatJSON(document, indent)
	c.output.WriteString(text)
	return err
}

// interruptibly gives up on a read of standard input when a signal comes.
func interruptibly(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, errInterrupted
	}
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return errInterrupted
	}
}
