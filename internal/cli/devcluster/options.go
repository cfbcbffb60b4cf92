package devcluster

import (
	"fmt"
	"math"
)

// maxNodes keeps a slip of the finger from starting thousands of processes.
const maxNodes = 64

// Options describe a cluster. Node N listens on each base plus N.
type Options struct {
	// Executable is the warren program.
	Executable string
	Nodes      int
	// Directory keeps data and logs. If empty, a temporary one is made and removed.
	Directory   string
	AMQPBase    int
	HTTPBase    int
	ClusterBase int
}

// check says whether a cluster of that many nodes fits the ports.
func (o Options) check(nodes int) error {
	if nodes < 1 || nodes > maxNodes {
		return fmt.Errorf("cannot run %d nodes; --nodes goes from 1 to %d", nodes, maxNodes)
	}
	bases := []struct {
		flag string
		port int
	}{{"--amqp-base", o.AMQPBase}, {"--http-base", o.HTTPBase}, {"--cluster-base", o.ClusterBase}}
	for index, base := range bases {
		if highest := math.MaxUint16 - nodes; base.port < 0 || base.port > highest {
			return fmt.Errorf("%s %d leaves no port for some node; choose one from 0 to %d", base.flag, base.port, highest)
		}
		for _, other := range bases[:index] {
			if max(base.port-other.port, other.port-base.port) < nodes {
				return fmt.Errorf("%s %d and %s %d would give a port out twice; set them at least %d apart",
					other.flag, other.port, base.flag, base.port, nodes)
			}
		}
	}
	return nil
}
