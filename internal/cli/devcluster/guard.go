package devcluster

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

// GuardCommand is the argument on which Options.Executable must call Guard.
const GuardCommand = "dev-guard"

// guardPatience is short because nobody waits for an orphan's clean shutdown.
const guardPatience = 2 * time.Second

// A guard is a process that cleans up when this one ends, even by SIGKILL.
// Linux's parent-death signal would do less: macOS lacks it, and it removes
// no directory.
//
// The guard leads the nodes' process group, which also keeps the terminal's
// Ctrl-C from reaching them. It learns of deaths by the end of two pipes.
type guard struct {
	command *exec.Cmd
	// lifeline is held by this process alone.
	lifeline *os.File
	// presence is inherited by every node.
	presence *os.File
}

// startGuard starts a guard that will remove temporary, unless that is empty.
func startGuard(executable, temporary string) (*guard, error) {
	lifelineEnd, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeAll(lifelineEnd)
	presenceEnd, presence, err := os.Pipe()
	if err != nil {
		closeAll(lifeline)
		return nil, err
	}
	defer closeAll(presenceEnd)

	command := exec.Command(executable, GuardCommand)
	command.ExtraFiles = []*os.File{lifelineEnd, presenceEnd}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// The path goes by pipe so that no command line can aim the removal.
	if _, err = lifeline.WriteString(temporary); err == nil {
		err = command.Start()
	}
	if err != nil {
		closeAll(lifeline, presence)
		return nil, err
	}
	return &guard{command, lifeline, presence}, nil
}

// adopt puts a command that is yet to start in the guard's care.
func (g *guard) adopt(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.command.Process.Pid}
	command.ExtraFiles = []*os.File{g.presence}
}

// dismiss ends the guard, and any node still in its group.
func (g *guard) dismiss() {
	// The group's id cannot have been reused: its leader is not yet reaped.
	_ = syscall.Kill(-g.command.Process.Pid, syscall.SIGKILL)
	_ = g.command.Wait()
	closeAll(g.lifeline, g.presence)
}

// Guard is the guard's side. It ends by killing its own process group.
func Guard() error {
	lifeline, presence := os.NewFile(3, "lifeline"), os.NewFile(4, "presence")
	if !isPipe(lifeline) || !isPipe(presence) || syscall.Getpgrp() != os.Getpid() {
		return errors.New("this command is a part of 'warren dev'; run that instead")
	}
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	const longestPath = 4096
	temporary, err := io.ReadAll(io.LimitReader(lifeline, longestPath))
	if err != nil {
		return err
	}

	// From here on there is nobody left to tell of an error.
	_ = syscall.Kill(0, syscall.SIGTERM)
	gone := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, presence)
		close(gone)
	}()
	select {
	case <-gone:
	case <-time.After(guardPatience):
	}
	if len(temporary) > 0 {
		_ = os.RemoveAll(string(temporary))
	}
	return syscall.Kill(0, syscall.SIGKILL)
}

func isPipe(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&fs.ModeNamedPipe != 0
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
