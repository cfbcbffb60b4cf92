package config

import (
	"cmp"
	"errors"
	"os"
	"regexp"
	"strings"
)

// variable returns an entry for one of RabbitMQ's variables, if that is set and good.
func (f *File) variable(name string, convert conversion) entry {
	if os.Getenv(name) == "" {
		return entry{}
	}
	value, err := convert(os.Getenv(name))
	if e := (entry{key: name, value: value}); f.accept(e, err) {
		return e
	}
	return entry{}
}

// retiredVariables once configured RabbitMQ's image, which now refuses to start with them.
var retiredVariables = []struct{ prefix, keys string }{{"RABBITMQ_SSL_", "ssl_options."}, {"RABBITMQ_MANAGEMENT_SSL_", "management.ssl."}}

// erlangArguments are the variables that add to Erlang's command line.
var erlangArguments = []string{"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", "RABBITMQ_SERVER_START_ARGS"}

// settingInArguments is how Erlang's command line gives a setting to the broker or its HTTP ports.
var settingInArguments = regexp.MustCompile(`(^|\s)-(rabbit|rabbitmq_management|rabbitmq_prometheus|config)\s`)

// translateVariables lets RabbitMQ's variables beat its keys, as they do there.
func (f *File) translateVariables() {
	for _, flag := range []string{"default-user", "default-pass", "default-vhost"} {
		name := "RABBITMQ_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
		for _, e := range present(f.variable(name, asWritten), f.variable(name+"_FILE", lineInFile)) {
			f.assign(flag, e.value, e)
		}
	}
	for _, retired := range retiredVariables {
		for _, option := range []string{"cacertfile", "certfile", "keyfile", "depth", "verify", "fail_if_no_peer_cert"} {
			for _, e := range present(f.variable(retired.prefix+strings.ToUpper(option), asWritten)) {
				f.refuse(e, "is not supported; set %s%s in the file", retired.keys, option)
			}
		}
	}
	for _, e := range present(f.variable("RABBITMQ_VM_MEMORY_HIGH_WATERMARK", asWritten)) {
		f.refuse(e, "is not supported; set WARREN_MEMORY_LIMIT")
	}
	for _, name := range erlangArguments {
		switch e := f.variable(name, asWritten); {
		case settingInArguments.MatchString(e.value):
			f.refuse(e, "holds settings as Erlang terms, which may restrict access; write them as key = value lines in the file")
		case strings.TrimSpace(cookieInArguments.ReplaceAllString(e.value, "")) != "":
			f.warn(e, "has options for Erlang, which Warren does not run on; only -setcookie counts")
		}
	}
	for _, e := range present(f.variable("RABBITMQ_MNESIA_BASE", asWritten), f.variable("RABBITMQ_MNESIA_DIR", asWritten), f.variable("RABBITMQ_QUORUM_DIR", asWritten)) {
		f.warn(e, "has no effect: %s", oneDataDirectory)
	}
}

// lineInFile reads a secret as Docker and Kubernetes mount it.
func lineInFile(path string) (string, error) {
	lines, err := readLines(path)
	if err != nil {
		return "", err
	}
	if strings.TrimSpace(strings.Join(lines[1:], "")) != "" {
		return "", errors.New("its file has more than one line")
	}
	return strings.TrimSpace(strings.TrimPrefix(lines[0], "\ufeff")), nil
}

// assignDefaultPorts moves the default ports, and so never opens one that the file has closed.
func (f *File) assignDefaultPorts() {
	host, everywhere := loopback, entry{}
	if f.value("all-interfaces") == "true" {
		host, everywhere = "", entry{key: "--all-interfaces"}
	}
	ip, port := f.variable("RABBITMQ_NODE_IP_ADDRESS", ipAddress), f.variable("RABBITMQ_NODE_PORT", portNumber)
	if f.given("amqp") {
		for _, e := range present(ip, port) {
			f.warn(e, "has no effect, since the addresses for AMQP are set")
		}
	}
	f.assignAddress("amqp", cmp.Or(ip.value, host), cmp.Or(port.value, amqpPort), ip, port, everywhere)
	f.assignAddress("http", host, httpPort, everywhere)
}
