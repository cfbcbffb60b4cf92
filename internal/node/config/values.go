package config

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// none stands for an empty list.
const none = "none"

// Size is a number of bytes, as a flag.
type Size int64

// Set reads a size such as 512MB or 2GiB.
func (s *Size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || int64(bytes) < 0 || strings.Contains(text, ",") {
		return errors.New("write a size such as 512MB or 2GiB")
	}
	*s = Size(bytes)
	return nil
}

// String never rounds.
func (s *Size) String() string {
	for _, text := range []string{humanize.IBytes(uint64(*s)), humanize.Bytes(uint64(*s))} {
		if bytes, err := humanize.ParseBytes(text); err == nil && Size(bytes) == *s {
			return text
		}
	}
	return fmt.Sprintf("%d B", *s)
}

// Type names the value in help texts.
func (s *Size) Type() string { return "size" }

// A number is a flag with bounds.
type number struct {
	value       *int
	least, most int
}

func (n *number) Set(text string) error {
	value, err := strconv.Atoi(text)
	if err != nil || value < n.least || value > n.most {
		return fmt.Errorf("write a whole number from %d to %d", n.least, n.most)
	}
	*n.value = value
	return nil
}

func (n *number) String() string { return strconv.Itoa(*n.value) }
func (n *number) Type() string   { return "int" }

// A pathPrefix is a flag that takes the start of a URL's path, with or without the slashes around it.
type pathPrefix string

// plainSegment needs no escaping in a URL, a page, a cookie or a route's pattern.
var plainSegment = regexp.MustCompile(`^[\w.~-]*[\w~-][\w.~-]*$`)

func (p *pathPrefix) Set(text string) error {
	var prefix strings.Builder
	for segment := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '/' }) {
		if !plainSegment.MatchString(segment) {
			return errors.New("write a path such as /rabbitmq, of ASCII letters, digits and - _ . ~")
		}
		prefix.WriteString("/" + segment)
	}
	*p = pathPrefix(prefix.String())
	return nil
}

func (p *pathPrefix) String() string { return string(*p) }
func (p *pathPrefix) Type() string   { return "path" }

// A choice is a flag that takes one of a few words.
type choice struct {
	value   *string
	allowed []string
}

func oneOf(value *string, allowed ...string) *choice { return &choice{value, allowed} }

func (c *choice) Set(text string) error {
	if !slices.Contains(c.allowed, text) {
		return notOneOf(c.allowed)
	}
	*c.value = text
	return nil
}

func (c *choice) String() string { return *c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func notOneOf(allowed []string) error {
	return fmt.Errorf("write one of: %s", strings.Join(allowed, ", "))
}

// A list is a flag that takes words between commas, or none. Without allowed words it takes any.
type list struct {
	items   *[]string
	allowed []string
}

func listOf(items *[]string, allowed ...string) *list { return &list{items, allowed} }

func (l *list) Set(text string) error {
	if text == none {
		*l.items = nil
		return nil
	}
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		switch item = strings.TrimSpace(item); {
		case item == "":
			return errors.New("write items between commas, or none")
		case l.allowed != nil && !slices.Contains(l.allowed, item):
			return notOneOf(l.allowed)
		case !slices.Contains(items, item):
			items = append(items, item)
		}
	}
	*l.items = items
	return nil
}

func (l *list) String() string { return strings.Join(*l.items, ",") }
func (l *list) Type() string   { return "list" }

// networks are a flag that takes a list of networks such as 10.0.0.0/8, and of single addresses.
type networks []netip.Prefix

func (n *networks) Set(text string) error {
	var items []string
	if err := listOf(&items).Set(text); err != nil {
		return err
	}
	var parsed networks
	for _, item := range items {
		network, err := netip.ParsePrefix(item)
		if address, notOne := netip.ParseAddr(item); notOne == nil {
			network, err = address.Unmap().Prefix(address.Unmap().BitLen())
		}
		if err != nil {
			return errors.New("write networks such as 10.0.0.0/8, or IP addresses")
		}
		parsed = append(parsed, network)
	}
	*n = parsed
	return nil
}

func (n *networks) String() string {
	var items []string
	for _, network := range *n {
		items = append(items, network.String())
	}
	return strings.Join(items, ",")
}

func (n *networks) Type() string { return "list" }

// headers are a flag that takes HTTP headers with bars between them, since their values have commas and semicolons.
type headers http.Header

var headerForm = regexp.MustCompile(`^\s*([\w-]+): *([ -~]*)$`)

func (h *headers) Set(text string) error {
	parsed := http.Header{}
	for item := range strings.SplitSeq(text, "|") {
		parts := headerForm.FindStringSubmatch(item)
		if parts == nil {
			return errors.New("write NAME: VALUE in printable ASCII, with | between headers")
		}
		parsed.Add(parts[1], strings.TrimSpace(parts[2]))
	}
	*h = headers(parsed)
	return nil
}

func (h *headers) String() string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(*h)) {
		for _, value := range (*h)[name] {
			items = append(items, name+": "+value)
		}
	}
	return strings.Join(items, "|")
}

func (h *headers) Type() string { return "headers" }
