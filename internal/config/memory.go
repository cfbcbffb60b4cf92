package config

import (
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const defaultMemoryShare = 0.6

// totalMemory is the cgroup's limit, or the machine's memory where that is less. It is 0 if neither is known.
var totalMemory = sync.OnceValue(func() uint64 {
	machine, err := memlimit.FromSystem()
	if group, noGroup := memlimit.FromCgroup(); noGroup == nil && (err != nil || group < machine) {
		return group
	}
	return machine
})

func shareOfMemory(share float64) Size { return Size(share * float64(totalMemory())) }
