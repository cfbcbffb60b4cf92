package perf

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	// clockTick is the unit of times in /proc, which Linux fixes at 100 a second.
	clockTick = 10 * time.Millisecond

	// Fields of /proc/PID/stat, numbered as in proc(5).
	stateField      = 3
	userTimeField   = 14
	systemTimeField = 15
	// residentField is a field of /proc/PID/statm.
	residentField = 2
)

// ProcessorTime is the user and system time that the processes have used.
func ProcessorTime(processes []int) (time.Duration, error) {
	ticks, err := sumFields(processes, "stat", stateField, userTimeField, systemTimeField)
	return time.Duration(ticks) * clockTick, err
}

// residentBytes is the memory that the processes have in RAM.
func residentBytes(processes []int) (int64, error) {
	pages, err := sumFields(processes, "statm", 1, residentField)
	return pages * int64(os.Getpagesize()), err
}

// sumFields adds up fields of a file in /proc. A command's name may hold
// spaces, so counting starts after it, at the field numbered first.
func sumFields(processes []int, file string, first int, wanted ...int) (int64, error) {
	var sum int64
	for _, process := range processes {
		path := fmt.Sprintf("/proc/%d/%s", process, file)
		content, err := os.ReadFile(path)
		if err != nil {
			return 0, fmt.Errorf("cannot measure process %d, which must run on this machine, under Linux: %w", process, err)
		}
		text := string(content)
		fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
		for _, number := range wanted {
			if number-first >= len(fields) {
				return 0, fmt.Errorf("%s has no field %d", path, number)
			}
			value, err := strconv.ParseInt(fields[number-first], 10, 64)
			if err != nil {
				return 0, fmt.Errorf("field %d of %s: %w", number, path, err)
			}
			sum += value
		}
	}
	return sum, nil
}
