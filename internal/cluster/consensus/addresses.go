package consensus

import (
	"bytes"
	"math"

	"github.com/warrenmq/warren/internal/base/ident"
	"github.com/warrenmq/warren/internal/cluster/catalog"
)

// Addresses is where each member last said that it is, by all of the stored log, which need not be applied yet.
func (c *Consensus) Addresses() map[ident.Node]string {
	addresses := map[ident.Node]string{}
	for _, member := range c.catalog.Members() {
		if member.Health != catalog.Removed {
			addresses[member.ID] = member.Address
		}
	}
	last, _ := c.storage.LastIndex()                                                     // it reports no error
	entries, _ := c.storage.Entries(uint64(c.catalog.Index())+1, last+1, math.MaxUint64) // it refuses only if there are none
	for _, entry := range entries {
		// Few entries matter, and decoding all would double the time of a start.
		if !bytes.Contains(entry.GetData(), []byte(`"address"`)) {
			continue
		}
		batch, err := decodeEntry(entry)
		if err != nil {
			continue // applying it reports that
		}
		for _, command := range batch.Commands {
			if command.Join != nil {
				addresses[command.Join.ID] = command.Join.Address
			} else if command.Register != nil {
				addresses[batch.Node] = command.Register.Address
			}
		}
	}
	return addresses
}
