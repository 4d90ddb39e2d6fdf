package server

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
)

// certificate is a pair of files that may be renewed while the server runs.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	lock      sync.Mutex
	cert, key []byte
	current   *tls.Certificate
}

// tlsConfig is nil for a server that speaks plain HTTP.
func (s *Server) tlsConfig() (*tls.Config, error) {
	if s.settings.TLSCert == "" {
		return nil, nil
	}
	c := &certificate{certFile: s.settings.TLSCert, keyFile: s.settings.TLSKey, log: s.log}
	if err := c.load(); err != nil {
		return nil, fmt.Errorf("reading --tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: c.get, NextProtos: []string{"h2", "http/1.1"}}, nil
}

// load compares contents, which costs little beside a handshake, and is right however the files are replaced.
func (c *certificate) load() error {
	cert, certErr := os.ReadFile(c.certFile)
	key, keyErr := os.ReadFile(c.keyFile)
	if c.current != nil && bytes.Equal(cert, c.cert) && bytes.Equal(key, c.key) {
		return nil
	}
	c.cert, c.key = cert, key
	if err := errors.Join(certErr, keyErr); err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return err
	}
	c.current = &pair
	return nil
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if err := c.load(); err != nil {
		c.log.Warn("the TLS files have changed and can't be used, so the certificate from before stays", "error", err)
	}
	return c.current, nil
}
