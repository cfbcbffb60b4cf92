package node

import (
	"testing"
	"time"
)

func TestANodeThatSeesFewerRecordsFoundsFirst(t *testing.T) {
	start := time.Unix(0, 0)
	firstSettled := func(addressesAt func(second int) []string) int {
		var records settling
		second := 0
		for !records.settled(addressesAt(second), start.Add(time.Duration(second)*time.Second)) {
			second++
		}
		return second
	}
	all := []string{"a", "b", "c"}
	alone, whole := firstSettled(func(int) []string { return all[:1] }), firstSettled(func(int) []string { return all })
	growing := firstSettled(func(second int) []string { return all[:min(1+second/2, 3)] })
	if alone != 3 || whole != 5 || growing != 4+whole {
		t.Errorf("they settle after %d, %d and %d s", alone, whole, growing)
	}
}
