package ssh

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
	"unicode"
)

// Address says where a host is.
type Address struct {
	User, Host, Port string
	// Folder is where cmpd makes its own folder there; empty for .local/share in the user's home.
	Folder string
}

// ParseAddress reads ssh://USER@HOST[:PORT][/FOLDER]. Its errors never quote the text, which may hold a password.
func ParseAddress(text string) (Address, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "ssh" || u.Hostname() == "" || u.User.Username() == "" ||
		strings.ContainsAny(text, "?#") || strings.ContainsFunc(u.Path+u.User.Username(), unicode.IsControl) {
		return Address{}, errors.New("a host is written as ssh://USER@HOST, which :PORT and /FOLDER may follow")
	}
	if _, has := u.User.Password(); has {
		return Address{}, errors.New("a host's address takes no password: cmpd signs in with a private_key")
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "22"), 10, 16)
	if err != nil || port == 0 {
		return Address{}, errors.New("a host's port is a number from 1 to 65535")
	}
	return Address{
		User: u.User.Username(), Host: strings.ToLower(u.Hostname()), Port: strconv.FormatUint(port, 10),
		Folder: strings.TrimRight(u.Path, "/"),
	}, nil
}

// IsAddress reports whether a text is written as one.
func IsAddress(text string) bool {
	_, err := ParseAddress(text)
	return err == nil
}

// String gives the host and its port.
func (a Address) String() string { return net.JoinHostPort(a.Host, a.Port) }

// keyscan gives the command that prints the host's lines for known_hosts.
func (a Address) keyscan() string {
	if a.Port == "22" {
		return "ssh-keyscan " + a.Host
	}
	return "ssh-keyscan -p " + a.Port + " " + a.Host
}
