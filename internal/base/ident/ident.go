// Package ident defines the identifiers that every layer shares. Zero is never issued.
package ident

import "fmt"

// Cluster is drawn at random when a cluster is founded.
type Cluster uint64

// Node is drawn at random when a data directory is made. It is also the node's Raft id.
type Node uint64

// Boot names one run of a node. The catalog issues them in rising order.
type Boot uint64

// Queue names one queue from declare to delete. The catalog issues them in rising order.
type Queue uint64

// Epoch counts a queue's grants of ownership.
type Epoch uint64

func (c Cluster) String() string { return fmt.Sprintf("%016x", uint64(c)) }
func (n Node) String() string    { return fmt.Sprintf("%016x", uint64(n)) }
