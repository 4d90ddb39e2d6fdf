package process

// What only Linux has is in system_linux.go, so that the client commands build for other systems.

// Disk is a file system. Files is 0 for one that has no limit on their number.
type Disk struct {
	Free, Files, FreeFiles uint64
	NoExec                 bool
}
