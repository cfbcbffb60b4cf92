// Package version names this build.
package version

const (
	// Warren is Warren's own version.
	Warren = "0.1.0"
	// Product and RabbitMQ are what clients are told. They switch features on
	// these two, so both must read as a current RabbitMQ's.
	Product  = "RabbitMQ"
	RabbitMQ = "4.2.5-warren.1"
	// Erlang is given where a client insists on one.
	Erlang = "0"
)
