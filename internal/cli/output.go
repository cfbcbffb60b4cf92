package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"github.com/rivo/uniseg"
	"github.com/spf13/cobra"

	"github.com/warrenmq/warren/internal/admin/schema"
)

// unknownValue stands for a figure that only an absent node could give.
const unknownValue = "?"

// A report is the result of a command, in both of its forms.
type report struct {
	document any
	text     string
}

// reporting makes cmd print what gather returns, as text or, with --json, as JSON.
func reporting(cmd *cobra.Command, gather func(cmd *cobra.Command, args []string) (report, error)) *cobra.Command {
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		result, err := gather(cmd, args)
		if err != nil {
			return err
		}
		text := result.text
		if *asJSON {
			if text, err = formatJSON(result.document, "  "); err != nil {
				return err
			}
		}
		_, err = io.WriteString(cmd.OutOrStdout(), text)
		return err
	}
	return cmd
}

// printable escapes what a terminal would obey or hide instead of showing:
// control characters, changes of direction, and bytes that are not UTF-8.
func printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		character, size := utf8.DecodeRuneInString(text)
		switch {
		case character == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case unicode.IsGraphic(character):
			out.WriteRune(character)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRune(character), "'"))
		}
		text = text[size:]
	}
	return out.String()
}

// printableLine formats a line of a report's text.
func printableLine(format string, values ...any) string {
	return printable(fmt.Sprintf(format, values...)) + "\n"
}

// formatJSON ends with a newline. It also escapes the characters that JSON
// allows in a string but a terminal would obey.
func formatJSON(document any, indent string) (string, error) {
	var encoded, out strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(document); err != nil {
		return "", err
	}
	for _, character := range encoded.String() {
		if character == '\n' || unicode.IsGraphic(character) {
			out.WriteRune(character)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, character) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String(), nil
}

// A textTable aligns cells by their width on a terminal. text/tabwriter counts
// runes, which misplaces every column after a wide or combining character.
type textTable [][]string

func (t *textTable) add(cells ...string) { *t = append(*t, formatEach(cells, printable)) }

func (t textTable) String() string {
	var widths []int
	for _, row := range t {
		for column, cell := range row {
			if column == len(widths) {
				widths = append(widths, 0)
			}
			widths[column] = max(widths[column], uniseg.StringWidth(cell))
		}
	}
	var out strings.Builder
	for _, row := range t {
		for column, cell := range row {
			out.WriteString(cell)
			if column < len(row)-1 {
				out.WriteString(strings.Repeat(" ", widths[column]-uniseg.StringWidth(cell)+2))
			}
		}
		out.WriteByte('\n')
	}
	return out.String()
}

// section is the table under a title and headings, or nothing if it has no rows.
func (t textTable) section(title string, headings ...string) string {
	if len(t) == 0 {
		return ""
	}
	return "\n" + title + ":\n" + append(textTable{headings}, t...).String()
}

func formatEach[T any](items []T, format func(T) string) []string {
	texts := make([]string, len(items))
	for index, item := range items {
		texts[index] = format(item)
	}
	return texts
}

func joinEach[T any](items []T, separator string, format func(T) string) string {
	return strings.Join(formatEach(items, format), separator)
}

func counted(count int, noun string) string {
	return english.Plural(count, noun, "")
}

// withPart names a queue, or its part, for a table.
func withPart(queue schema.QueueName) string {
	if queue.Part != 0 {
		return fmt.Sprintf("%s (part %d)", queue.Name, queue.Part)
	}
	return queue.Name
}

// quoteQueue is withPart for a sentence.
func quoteQueue(queue schema.QueueName) string {
	return withPart(schema.QueueName{Name: strconv.Quote(queue.Name), Part: queue.Part})
}

// nameQueues keeps a long list short.
func nameQueues(queues []schema.QueueName) string {
	const most = 20
	var names []string
	for _, queue := range queues[:min(len(queues), most)] {
		names = append(names, fmt.Sprintf("%s in vhost %q", quoteQueue(queue), queue.Vhost))
	}
	if len(queues) > most {
		names = append(names, fmt.Sprintf("and %d more", len(queues)-most))
	}
	return listOrNone(names)
}

func listOrNone(items []string) string {
	if len(items) == 0 {
		return "none"
	}
	return strings.Join(items, ", ")
}
