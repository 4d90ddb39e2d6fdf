package ssh

// ProgramPath gives where the copy of this program is, in cmpd's folder on a host.
func ProgramPath() string {
	own, _ := ownProgram()
	return own.path
}
