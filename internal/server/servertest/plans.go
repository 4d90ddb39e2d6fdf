package servertest

import (
	"encoding/base64"

	"cmpd/internal/format/filetree"
)

// Packed gives a folder as the archive of a speculative plan.
func Packed(dir string) string {
	return base64.StdEncoding.EncodeToString(Must(Must(filetree.ForUpload(dir)).Archive()))
}

// Speculate places a speculative plan of a folder whose top is the template, and does not wait.
func (s *Server) Speculate(stack, dir string) Value {
	s.T.Helper()
	return s.Expect(202, "POST /stacks/"+stack+"/plans", Object{"archive": Packed(dir), "template": "."}).Value
}
