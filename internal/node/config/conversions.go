package config

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A conversion turns a value in the file into the text of a flag.
type conversion func(string) (string, error)

func asWritten(value string) (string, error) { return value, nil }

func withoutSpaces(value string) (string, error) { return strings.Join(strings.Fields(value), ""), nil }

// only allows some words, in any case: templates write True and None.
func only(allowed ...string) conversion {
	return func(value string) (string, error) {
		if i := slices.IndexFunc(allowed, func(word string) bool { return strings.EqualFold(word, value) }); i >= 0 {
			return allowed[i], nil
		}
		return "", notOneOf(allowed)
	}
}

func noneOr(convert conversion) conversion {
	return func(value string) (string, error) {
		if strings.EqualFold(value, none) {
			return none, nil
		}
		return convert(value)
	}
}

// words allows only RabbitMQ's words, and gives Warren's.
func words(meanings map[string]string) conversion {
	return func(value string) (string, error) {
		if meaning, known := meanings[strings.ToLower(value)]; known {
			return meaning, nil
		}
		return "", notOneOf(slices.Sorted(maps.Keys(meanings)))
	}
}

// synonyms leaves other words for the flag to judge.
func synonyms(meanings map[string]string) conversion {
	return func(value string) (string, error) { return cmp.Or(meanings[strings.ToLower(value)], value), nil }
}

func unencrypted(value string) (string, error) {
	if strings.HasPrefix(value, "encrypted:") {
		return "", errors.New("encrypted values are not supported; write $(NAME) to take it from a variable")
	}
	return value, nil
}

// milliseconds also takes RabbitMQ's words for no limit, and gives the flag's.
func milliseconds(unlimited string) conversion {
	return func(value string) (string, error) {
		if _, err := only("infinity", "undefined")(value); err == nil {
			return unlimited, nil
		}
		if _, err := strconv.ParseUint(value, 10, 43); err != nil { // more would overflow a Duration
			return "", errors.New("write a whole number of milliseconds")
		}
		return value + "ms", nil
	}
}

func minutes(value string) (string, error) {
	if _, err := strconv.ParseUint(value, 10, 27); err != nil { // more would overflow a Duration
		return "", errors.New("write a whole number of minutes")
	}
	return value + "m", nil
}

var binaryUnits = strings.NewReplacer("KB", "KiB", "MB", "MiB")

// binarySize is for frame_max, the one key whose KB is 1024 bytes.
func binarySize(value string) (string, error) {
	var size Size
	err := size.Set(binaryUnits.Replace(strings.ToUpper(value)))
	return strconv.FormatInt(int64(size), 10), err
}

func portNumber(value string) (string, error) {
	if _, err := strconv.ParseUint(value, 10, 16); err != nil {
		return "", errors.New("write a port from 0 to 65535")
	}
	return value, nil
}

func ipAddress(value string) (string, error) {
	if _, err := netip.ParseAddr(value); err != nil {
		return "", errors.New("write an IP address")
	}
	return value, nil
}

// listenerAddress reads PORT or IP:PORT. RabbitMQ writes an IPv6 address without brackets.
func listenerAddress(value string) (string, error) {
	colon := strings.LastIndex(value, ":")
	port, err := portNumber(value[colon+1:])
	ip := ""
	if err == nil && colon >= 0 {
		ip, err = ipAddress(strings.Trim(value[:colon], "[]"))
	}
	if err != nil {
		return "", errors.New("write PORT or IP:PORT, with a port up to 65535")
	}
	return net.JoinHostPort(ip, port), nil
}
