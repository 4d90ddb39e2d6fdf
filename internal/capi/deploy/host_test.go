package deploy_test

import (
	"fmt"
	"testing"

	. "cmpd/internal/server/servertest"
)

const hostURL = "ssh://deploy@127.0.0.1:1"

// startWithKeys gives a server with the item hello, and what makes a definition of that item's config provider.
func startWithKeys(t *testing.T, args ...string) (s *Server, provider func(url, credential string) string) {
	s = Start(t, args...)
	s.Publish("hello", FakeTemplate(t, Says("hello")))
	s.Apply(`
{kind: Credential, name: for-git, type: git, fields: {private_key: a-key, known_hosts: a-line}}
---
{kind: Credential, name: for-ssh, type: ssh, fields: {private_key: a-key, known_hosts: a-line}}
---
{kind: Credential, name: of-its-own, type: ssh, fields: {privatekey: a-key, token: a-token}}`)
	name := s.Get("/catalog-items/hello").Text("config_provider")
	return s, func(url, credential string) string {
		return fmt.Sprintf("{kind: ConfigProvider, name: %s, url: %q, credential: %q}", name, url, credential)
	}
}

func TestAnSSHAddressStillNamesANodeOfWorkers(t *testing.T) {
	s, provider := startWithKeys(t)
	Contains(t, s.Apply(provider(hostURL, "for-git")), "taken for the name of a worker's --node")
	order := s.Place("hello", "waits", nil)
	Eventually(t, "it waits", func() bool { return s.Get("/orders/"+order.Text("id")).Text("waiting") != "" })
	s.AddWorker("--node", hostURL)
	s.Await(order, "succeeded")
	// While such a worker is there, not even a credential of the type ssh makes it a host.
	s.Apply(provider(hostURL, "for-ssh"))
	for i := range 3 {
		s.Order("hello", fmt.Sprint("served-", i), nil, "succeeded")
	}
}

func TestAHostIsCheckedWhenItIsDefinedAndWhenItIsOrdered(t *testing.T) {
	s, provider := startWithKeys(t)
	s.Refused(provider("ssh://tf.example.com", "for-ssh"), "ssh://USER@HOST")
	s.Refused(provider("ssh://deploy:word@tf.example.com", "for-ssh"), "takes no password")
	s.Refused(provider(hostURL, "of-its-own"), "needs private_key and known_hosts")
	s.Refused("{kind: ConfigProvider, name: other, source_credential: missing}", "source_credential")
	s.Apply(provider(hostURL, "for-ssh"))
	Contains(t, s.CLI("credential", "test", "of-its-own"), "no config provider has the credential")
	dir := FakeTemplate(t, Says("published"))
	s.CLI("publish", dir, "--name", "published", "--credential", "for-ssh")
	stored := s.Get("/config-providers/published")
	s.Expect(200, "PUT /config-providers/published",
		Object{"description": stored.Text("description"), "url": hostURL, "credential": "for-ssh"})
	s.CLI("publish", dir, "--name", "published", "--credential", "for-git")
	stored = s.Get("/config-providers/published")
	Equal(t, stored.Text("credential")+" "+stored.Text("source_credential"), "for-ssh for-git")

	s.UsePool("dc")
	s.Expect(422, "POST /orders", Object{"item": "hello", "stack": "a"}, "agent pool dc", "to an SSH host")
}
