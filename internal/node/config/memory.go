package config

import (
	"fmt"
	"strconv"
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

// translateMemory reads the limits that may be shares of the memory.
func (f *File) translateMemory() {
	total := Size(totalMemory())
	override, overridden := f.take("total_memory_available_override_value", func(value string) (string, error) { return value, total.Set(value) })
	share := func(most float64) conversion {
		return func(value string) (string, error) {
			if share, err := strconv.ParseFloat(value, 64); err == nil && share >= 0 && share <= most {
				return strconv.FormatInt(int64(share*float64(total)), 10), nil
			}
			return "", fmt.Errorf("write a share of the memory from 0 to %v, such as 0.5", most)
		}
	}
	f.translate("disk_free_limit.relative", "disk-free-limit", share(1000))
	f.translate("disk_free_limit.absolute", "disk-free-limit", asWritten)
	f.translate("vm_memory_high_watermark.relative", "memory-limit", share(1))
	f.translate("vm_memory_high_watermark.absolute", "memory-limit", asWritten)
	if overridden && !f.given("memory-limit") {
		f.assign("memory-limit", strconv.FormatInt(int64(defaultMemoryShare*float64(total)), 10), override)
	}
}
