package servertest

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"

	"cmpd/internal/format/jsonval"
)

// HookSecret is the secret of each webhook that Webhook stores.
const HookSecret = "canary-93ad51-hook"

// HubSignature signs a body as GitHub does.
func HubSignature(secret, body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

// Hook calls a webhook, with no token.
func (s *Server) Hook(name string, body any, headers ...string) Response {
	s.T.Helper()
	return s.Send("POST /hooks/"+name, body, append(headers, "Authorization", "")...)
}

// Signed calls a webhook with a good signature. The reply must have the status.
func (s *Server) Signed(status int, name string, body any, headers ...string) Response {
	s.T.Helper()
	reply := s.Hook(name, body, append(headers, "X-Hub-Signature-256", HubSignature(HookSecret, jsonval.Text(body)))...)
	if reply.Status != status {
		s.T.Fatalf("%s gave %d, want %d: %s", jsonval.Text(body), reply.Status, status, reply.Body)
	}
	return reply
}

// Webhook stores a webhook that runs as dana.
func (s *Server) Webhook(name, more string) {
	s.T.Helper()
	s.Apply(fmt.Sprintf("{kind: Webhook, name: %s, secret: %s, run_as: dana, %s}", name, HookSecret, more))
}
