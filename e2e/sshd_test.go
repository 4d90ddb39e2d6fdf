package e2e

import (
	"testing"

	"cmpd/internal/executor/ssh/sshtest"
	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

// startHost starts an sshd on loopback that has Terraform on its PATH, and the given variables. Its Drop breaks all
// connections, Cut and Mend keep it away for a while, and KillAll is a power cut. Its work folders are in its DataDir.
func startHost(t testing.TB, env ...string) *sshtest.Host {
	return sshtest.Start(t, sshtest.Options{Path: []string{tool(t, "aws/bin")}, Env: env})
}

// runOnHost makes a host the node of a config provider, with the credential host-key. That keeps its source, if it was
// uploaded.
func runOnHost(s *Server, provider string, host *sshtest.Host) {
	s.T.Helper()
	storeHostKey(s, host.PrivateKey, host.KnownHosts())
	s.Apply(jsonval.Text(Object{"kind": "ConfigProvider", "name": provider, "url": host.URL(), "credential": "host-key"}))
}

func storeHostKey(s *Server, privateKey, knownHosts string) {
	s.T.Helper()
	s.Apply(jsonval.Text(Object{
		"kind": "Credential", "name": "host-key", "type": "ssh",
		"fields": Object{"private_key": privateKey, "known_hosts": knownHosts},
	}))
}
