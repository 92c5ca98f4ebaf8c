package modelserver

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"unsafe"
)

// jobLimits is JOBOBJECT_EXTENDED_LIMIT_INFORMATION, which has 112 bytes on
// 32-bit systems and 144 on 64-bit ones.
type jobLimits struct {
	_     [2]int64
	flags uint32
	_     [60 + 8*unsafe.Sizeof(uintptr(0))]byte
}

const (
	extendedLimitInformation = 9
	killOnJobClose           = 0x2000
)

// startProcessGroup starts cmd in a job, which Windows terminates when the last handle to it
// is closed: when killGroup is called, or this program exits.
func startProcessGroup(cmd *exec.Cmd, _ string) (killGroup func(), err error) {
	kernel := syscall.NewLazyDLL("kernel32.dll")
	handle, _, err := kernel.NewProc("CreateJobObjectW").Call(0, 0)
	if handle == 0 {
		return nil, os.NewSyscallError("CreateJobObject", err)
	}
	job := os.NewFile(handle, "job")
	limits := jobLimits{flags: killOnJobClose}
	ok, _, err := kernel.NewProc("SetInformationJobObject").Call(handle, extendedLimitInformation, uintptr(unsafe.Pointer(&limits)), unsafe.Sizeof(limits))
	if ok == 0 {
		return nil, errors.Join(os.NewSyscallError("SetInformationJobObject", err), job.Close())
	}
	// In a separate process group, the server does not receive a Ctrl-C that the program handles.
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, job.Close())
	}
	ok = 0
	handleErr := cmd.Process.WithHandle(func(process uintptr) {
		ok, _, err = kernel.NewProc("AssignProcessToJobObject").Call(handle, process)
	})
	if ok == 0 {
		return nil, errors.Join(handleErr, os.NewSyscallError("AssignProcessToJobObject", err), cmd.Process.Kill(), cmd.Wait(), job.Close())
	}
	return func() { job.Close() }, nil
}
