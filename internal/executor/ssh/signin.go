package ssh

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"cmpd/internal/driver"
)

const (
	dialTimeout = 15 * time.Second
	// maxSilence ends a connection on which nothing comes. One that is in use has pings.
	maxSilence = 45 * time.Second
)

// setupError is one that trying again does not mend, such as a wrong key.
type setupError struct{ error }

func setupErrorf(format string, args ...any) error { return setupError{fmt.Errorf(format, args...)} }

func isSetupError(err error) bool {
	_, ok := errors.AsType[setupError](err)
	return ok
}

// signIn connects to a place, checks its key, and proves ours.
func signIn(ctx context.Context, place driver.Place, address Address) (*ssh.Client, error) {
	signer, err := signerOf(place.Credential)
	if err != nil {
		return nil, err
	}
	config := &ssh.ClientConfig{User: address.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}}
	if err := trustHost(config, address, place.Credential["known_hosts"]); err != nil {
		return nil, err
	}
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	signedIn, channels, requests, err := ssh.NewClientConn(impatient{conn}, address.String(), config)
	if refusal, ok := errors.AsType[setupError](err); ok {
		return nil, refusal
	} else if err != nil && strings.Contains(err.Error(), "unable to authenticate") { // it has no type
		return nil, setupErrorf("it does not let %s sign in with the credential's key %s: "+
			"add the public key to that user's ~/.ssh/authorized_keys",
			address.User, ssh.FingerprintSHA256(signer.PublicKey()))
	} else if err != nil {
		return nil, err
	}
	return ssh.NewClient(signedIn, channels, requests), nil
}

// impatient is a connection that fails after maxSilence.
type impatient struct{ net.Conn }

func (c impatient) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(maxSilence)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func signerOf(credential map[string]string) (ssh.Signer, error) {
	key := []byte(strings.TrimSpace(credential["private_key"]))
	signer, err := ssh.ParsePrivateKey(key)
	if _, isLocked := errors.AsType[*ssh.PassphraseMissingError](err); isLocked {
		if signer, err = ssh.ParsePrivateKeyWithPassphrase(key, []byte(credential["passphrase"])); err != nil {
			return nil, setupErrorf("the credential's private_key is encrypted, and its passphrase is missing or wrong")
		}
	} else if err != nil {
		return nil, setupErrorf("the credential's private_key is no private key in OpenSSH's format or in PEM")
	}
	return signer, nil
}

// trustHost makes a client accept only the keys that known_hosts has for the address. A host has keys of several types
// and shows the first that it is asked for, so the known types go first.
func trustHost(config *ssh.ClientConfig, address Address, knownHosts string) error {
	check, err := readKnownHosts(knownHosts)
	if err != nil {
		return err
	}
	// The library lists a host's keys only in its error for another.
	nobodys, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return err
	}
	mismatch, _ := errors.AsType[*knownhosts.KeyError](check(address.String(), &net.TCPAddr{}, nobodys))
	if mismatch == nil || len(mismatch.Want) == 0 {
		return setupErrorf("the credential's known_hosts has no key for %s: add what `%s` prints, "+
			"once you have compared it with the host's own", knownhosts.Normalize(address.String()), address.keyscan())
	}
	config.HostKeyAlgorithms = algorithmsFor(mismatch.Want, strings.Split(knownHosts, "\n"))
	config.HostKeyCallback = func(name string, remote net.Addr, key ssh.PublicKey) error {
		err := check(name, remote, key)
		if _, isRevoked := errors.AsType[*knownhosts.RevokedError](err); isRevoked {
			return setupErrorf("the credential's known_hosts has revoked its host key %s", ssh.FingerprintSHA256(key))
		} else if err != nil {
			return setupErrorf("its host key, %s %s, is not one that the credential's known_hosts trusts, so nothing "+
				"was sent. If the host has a new key, compare that with `ssh-keygen -lf` on the host, and put what "+
				"`%s` prints into known_hosts", key.Type(), ssh.FingerprintSHA256(key), address.keyscan())
		}
		return nil
	}
	return nil
}

// algorithmsFor lists those of the known keys, and then the other plain ones, so that an error can name the host's key.
func algorithmsFor(known []knownhosts.KnownKey, lines []string) []string {
	var first, rest []string
	for _, algorithm := range ssh.SupportedAlgorithms().HostKeys {
		isCertificate := strings.Contains(algorithm, "-cert-")
		isKnown := slices.ContainsFunc(known, func(key knownhosts.KnownKey) bool {
			if strings.HasPrefix(strings.TrimSpace(lines[key.Line-1]), "@cert-authority") {
				return isCertificate
			}
			return algorithm == key.Key.Type() ||
				key.Key.Type() == ssh.KeyAlgoRSA && strings.HasPrefix(algorithm, "rsa-") && !isCertificate
		})
		if isKnown {
			first = append(first, algorithm)
		} else if !isCertificate {
			rest = append(rest, algorithm)
		}
	}
	return append(first, rest...)
}

// readKnownHosts passes the text through a pipe, since the library reads only files.
func readKnownHosts(text string) (ssh.HostKeyCallback, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	go func() {
		defer writer.Close()
		_, _ = io.WriteString(writer, text) // it fails only if the reader has given up
	}()
	path := fmt.Sprint("/dev/fd/", reader.Fd())
	check, err := knownhosts.New(path)
	if err != nil {
		// The rest of the error may quote the line, and that may be a private key in the wrong field.
		_, rest, _ := strings.Cut(err.Error(), path+":")
		line, _, _ := strings.Cut(rest, ":")
		return nil, setupErrorf("line %s of the credential's known_hosts is not written as HOST TYPE KEY", line)
	}
	return check, nil
}
