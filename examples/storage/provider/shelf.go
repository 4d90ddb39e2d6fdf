package main

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const quotaFile = ".quota_gb"

// Names become folders, so none may hold a slash or a dot.
var plainName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)

func checkName(what, name string) error {
	if !plainName.MatchString(name) {
		return fmt.Errorf("the %s %q must be 1 to 63 small letters, digits and hyphens, with no hyphen first",
			what, name)
	}
	return nil
}

// shelf is the cloud. A bucket is the folder ROOT/REGION/NAME, and its id is REGION/NAME.
type shelf struct{ root, region string }

// signIn opens a region for whoever knows what the file ROOT/token holds.
func signIn(root, token, region string) (*shelf, error) {
	if !filepath.IsAbs(root) {
		// A relative one would be inside the engine's work folder, and vanish with it.
		return nil, errors.New("SHELF_ROOT must be the absolute path of the shelf's folder")
	}
	if token == "" {
		return nil, errors.New("there is no token: set the argument token, or SHELF_TOKEN")
	}
	want, err := os.ReadFile(filepath.Join(root, "token"))
	if err != nil {
		return nil, err
	}
	if subtle.ConstantTimeCompare([]byte(strings.TrimSpace(token)), []byte(strings.TrimSpace(string(want)))) != 1 {
		return nil, errors.New("the token is wrong")
	}
	if region == "" {
		return nil, errors.New("there is no region: set the argument region, or SHELF_REGION")
	}
	return &shelf{root, region}, checkName("region", region)
}

func (s *shelf) create(name string, quota int64) (id string, err error) {
	if err := checkName("bucket name", name); err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Join(s.root, s.region), 0o755); err != nil {
		return "", err
	}
	id = s.region + "/" + name
	// Of two orders for one name, Mkdir lets only one through.
	switch err := os.Mkdir(filepath.Join(s.root, id), 0o755); {
	case errors.Is(err, fs.ErrExist):
		return "", fmt.Errorf("the bucket %s exists already", id)
	case err != nil:
		return "", err
	}
	if err := s.setQuota(id, quota); err != nil {
		// No state will name this bucket, so it must not keep the name taken.
		return "", errors.Join(err, s.remove(id))
	}
	return id, nil
}

func (s *shelf) quota(id string) (int64, error) {
	text, err := os.ReadFile(filepath.Join(s.root, id, quotaFile))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
}

func (s *shelf) setQuota(id string, quota int64) error {
	if quota < 1 {
		return fmt.Errorf("the quota is %d GB, and must be at least 1", quota)
	}
	return os.WriteFile(filepath.Join(s.root, id, quotaFile), fmt.Appendln(nil, quota), 0o644)
}

// remove refuses a bucket that holds files, as real object stores do.
func (s *shelf) remove(id string) error {
	dir := filepath.Join(s.root, id)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if entry.Name() != quotaFile {
			return fmt.Errorf("the bucket %s is not empty: it holds %s", id, entry.Name())
		}
	}
	return os.RemoveAll(dir)
}
