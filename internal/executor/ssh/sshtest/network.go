package sshtest

import (
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

// Network is the way to a host. Like inetd, it starts an sshd for each connection.
type Network struct {
	// Address has the host and the port.
	Address string
	// Sent counts the bytes that have gone to the host.
	Sent atomic.Int64

	isCut, isDeaf atomic.Bool
	// open has a key for each connection.
	open sync.Map
}

func newNetwork(t testing.TB, serve func(conn *os.File) error) *Network {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	n := &Network{Address: listener.Addr().String()}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go n.carry(conn, serve)
		}
	}()
	return n
}

func (n *Network) carry(client net.Conn, serve func(conn *os.File) error) {
	defer client.Close()
	n.open.Store(client, nil)
	defer n.open.Delete(client)
	if n.isCut.Load() {
		return
	}
	pair := must(syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))
	ours, theirs := os.NewFile(uintptr(pair[0]), "ours"), os.NewFile(uintptr(pair[1]), "theirs")
	sshd := must(net.FileConn(ours))
	ours.Close()
	defer sshd.Close()
	go func() {
		defer theirs.Close()
		_ = serve(theirs) // it fails whenever a client hangs up
	}()
	go func() {
		defer client.Close()
		_, _ = io.Copy(writer(func(p []byte) (int, error) {
			if n.isDeaf.Load() {
				return len(p), nil
			}
			return client.Write(p)
		}), sshd)
	}()
	_, _ = io.Copy(writer(func(p []byte) (int, error) {
		n.Sent.Add(int64(len(p)))
		return sshd.Write(p)
	}), client)
}

type writer func(p []byte) (int, error)

func (w writer) Write(p []byte) (int, error) { return w(p) }

// Drop breaks each connection. New ones can be made.
func (n *Network) Drop() {
	for conn := range n.open.Range {
		conn.(net.Conn).Close()
	}
}

// Cut is Drop, and lets no connection through until Mend.
func (n *Network) Cut() {
	n.isCut.Store(true)
	n.Drop()
}

// LoseAnswers lets all reach the host, and nothing come back, until Mend.
func (n *Network) LoseAnswers() { n.isDeaf.Store(true) }

// Mend ends a Cut. After LoseAnswers, it drops the connections, which can't go on.
func (n *Network) Mend() {
	if n.isDeaf.Load() {
		n.Drop()
	}
	n.isCut.Store(false)
	n.isDeaf.Store(false)
}
