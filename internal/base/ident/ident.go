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

// spoolBit is above every id that the catalog issues.
const spoolBit Queue = 1 << 62

// Spool is the id under which a node stores the publishes that it holds for the queue.
func (q Queue) Spool() Queue { return q | spoolBit }

// IsSpool reports whether the id is one that Spool has returned.
func (q Queue) IsSpool() bool { return q&spoolBit != 0 }

// Target returns the queue that a spool is for. Any other id stays as it is.
func (q Queue) Target() Queue { return q &^ spoolBit }
