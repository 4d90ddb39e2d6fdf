package git

import (
	"errors"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// scpLike is USER@HOST:PATH.
var scpLike = regexp.MustCompile(`^(\w[\w.-]*@\w[\w.-]*:)([^:].*)$`)

// IsURL reports whether a source names a repository rather than a folder.
func IsURL(source string) bool { return strings.Contains(source, "://") || scpLike.MatchString(source) }

// CheckURL is an error if a repository can't be read at that address.
// It never quotes the address, which may hold a password.
func CheckURL(source string) error {
	if scpLike.MatchString(source) {
		return nil
	}
	u, err := url.Parse(source)
	if err != nil || !slices.Contains([]string{"https", "http", "ssh", "file"}, u.Scheme) ||
		strings.HasPrefix(u.Host, "-") {
		return errors.New("a git URL starts with https://, ssh:// or file://, or is USER@HOST:PATH")
	}
	if _, hasPassword := u.User.Password(); hasPassword || u.User != nil && u.Scheme != "ssh" {
		return errors.New("the URL holds a user or password, which would be shown: put them in a Credential")
	}
	if u.RawQuery != "" || u.Fragment != "" {
		return errors.New("the URL has a ? or #: give a branch, tag or commit as ref")
	}
	return nil
}

// Origin gives SCHEME://HOST[:PORT] for a URL that a token can be sent to; else nothing.
func Origin(source string) string {
	if u, err := url.Parse(source); err == nil && strings.HasPrefix(u.Scheme, "http") {
		return u.Scheme + "://" + u.Host
	}
	return ""
}

// Locate gives the host and the path of a repository, which its HTTPS and SSH addresses have in common.
func Locate(address string) (host, path string) {
	path = address
	if match := scpLike.FindStringSubmatch(address); match != nil {
		_, host, _ = strings.Cut(strings.TrimSuffix(match[1], ":"), "@")
		path = match[2]
	} else if u, err := url.Parse(address); err == nil {
		host, path = u.Hostname(), u.Path
	}
	return host, strings.TrimSuffix(strings.Trim(path, "/"), ".git")
}

// Key is the same for all addresses of one repository.
func Key(address string) string {
	host, path := Locate(address)
	return strings.ToLower(host + "/" + path)
}

// resolve gives the address of a submodule, which may be relative to its parent's.
func resolve(parent, address string) string {
	if strings.HasPrefix(address, "/") {
		return "file://" + address
	}
	if !strings.HasPrefix(address, "./") && !strings.HasPrefix(address, "../") {
		return address
	}
	if match := scpLike.FindStringSubmatch(parent); match != nil {
		return match[1] + path.Join(match[2], address)
	}
	u, _ := url.Parse(parent)
	return u.JoinPath(address).String()
}
