//go:build !linux

package process

import (
	"errors"
	"os"
	"syscall"
)

// Supported is an error: without Linux's signal at a parent's death, an engine could outlive its worker.
func Supported() error {
	return errors.New("this runs on Linux only; here cmpd is a client, for a server that CMPD_URL or cmpd login names")
}

// Tied gives a child a process group of its own.
func Tied(attributes *syscall.SysProcAttr, _ syscall.Signal) *syscall.SysProcAttr {
	attributes.Setpgid = true
	return attributes
}

// OnParentDeath needs Linux.
func OnParentDeath(syscall.Signal) error { return Supported() }

// Disguised needs Linux. Here the child stays who it is.
func Disguised(int, int) *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

// MissingCapabilities needs Linux.
func MissingCapabilities() ([]string, error) { return nil, Supported() }

// Reserve needs Linux.
func Reserve(*os.File, int64, int64) error { return Supported() }

// DiskOf needs Linux.
func DiskOf(string) (Disk, error) { return Disk{}, Supported() }

// SignalOnHangUp needs Linux.
func SignalOnHangUp(*os.File, int, syscall.Signal) error { return Supported() }

// SignalChanges needs Linux.
func SignalChanges(string) error { return Supported() }

// CreateUnnamed needs Linux.
func CreateUnnamed(string) (*os.File, error) { return nil, Supported() }

// Name needs Linux.
func Name(*os.File, string) error { return Supported() }
