package cgroup

import "testing"

func TestAControllerIsToldFromItsNamesakes(t *testing.T) {
	const namesake, unified = "cgroup /c/cpuset cgroup rw,cpuset 0 0\n", "cgroup2 /c/unified cgroup2 rw 0 0\n"
	for mounts, want := range map[string]Group{
		namesake + unified + "cgroup /c/cpu,cpuacct cgroup rw,cpu,cpuacct 0 0\n": {path: "/c/cpu,cpuacct"},
		namesake + unified: {path: "/c/unified", unified: true},
	} {
		if got, err := hierarchy(mounts, CPU); err != nil || *got != want {
			t.Errorf("got %v, %v from\n%s", got, err, mounts)
		}
	}
	if got, err := hierarchy(namesake, CPU); err == nil {
		t.Errorf("got %v without the controller", got)
	}
}
