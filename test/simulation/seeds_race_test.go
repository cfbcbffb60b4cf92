//go:build race

package simulation_test

// The simulation has one goroutine, so the race detector would only make it slow.
const defaultSeeds = 5
