package cli

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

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
