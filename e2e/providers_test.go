package e2e

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"cmpd/internal/platform/postgres/pgtest"
	. "cmpd/internal/server/servertest"
)

const (
	shelfAddress = "example.com/cmpd/shelf"
	// A hash as a lock file from another platform has it.
	foreignHash = "h1:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU="
)

func shelfProgram(t *testing.T) []byte {
	return Must(os.ReadFile(filepath.Join(shelfMirror(t), shelfAddress, "1.0.0", platform,
		"terraform-provider-shelf_v1.0.0")))
}

// usesShelf writes a template that needs the provider and makes nothing. With a version, it has a lock file.
func usesShelf(t *testing.T, address, version string, hashes ...string) string {
	dir := Write(t, "main.tf",
		fmt.Sprintf("terraform {\n  required_providers {\n    shelf = { source = %q, version = \"< 2\" }\n  }\n}\n",
			address)+says("ok"))
	if version != "" {
		Rewrite(t, dir, ".terraform.lock.hcl",
			SavedOnWindows(fmt.Sprintf("provider %q {\n  version = %q\n  hashes = [\"%s\"]\n}\n", address, version,
				strings.Join(hashes, `", "`))))
	}
	return dir
}

func shelfVersion(s *Server, stack string) string {
	for _, version := range s.Get("/stacks/" + stack + "/revisions").At("items.0.providers").Any.(Object) {
		return version.(string)
	}
	return ""
}

func TestProviderVersionsFollowTheLockFileAndTheItem(t *testing.T) {
	mirror := t.TempDir()
	add := func(version string) {
		Rewrite(t, mirror, fmt.Sprintf("%s/terraform-provider-shelf_%s_%s.zip", shelfAddress, version, platform),
			string(zipped("terraform-provider-shelf_v"+version, shelfProgram(t))))
	}
	for _, version := range []string{"1.0.0", "1.1.0", "2.0.0"} {
		add(version)
	}
	s := StartProcess(t, "--provider-dir", mirror)
	s.Publish("free", usesShelf(t, shelfAddress, ""))
	s.Said("free", "free")
	Equal(t, shelfVersion(s, "free"), "1.1.0")

	locked := usesShelf(t, shelfAddress, "1.0.0", foreignHash)
	s.Publish("locked", locked)
	Contains(t, s.OrderLog(s.Order("locked", "locked", nil, "succeeded")), "only its version was checked")
	Equal(t, shelfVersion(s, "locked"), "1.0.0")

	// The item's constraint beats the lock file, and holds beside the template's own.
	s.Publish("locked", locked, `provider_versions: {shelf: ">= 1.1"}`)
	s.Said("locked", "asked")
	Equal(t, shelfVersion(s, "asked"), "1.1.0")
	s.Update("locked", nil, "succeeded")
	Equal(t, shelfVersion(s, "locked"), "1.0.0")
	s.CLI("update", "locked", "--template-version", "latest")
	Equal(t, shelfVersion(s, "locked"), "1.1.0")

	// A promotion takes the other stack's provider, whatever the item would choose today.
	s.Publish("locked", locked, `provider_versions: {shelf: "1.0.0"}`)
	s.Said("locked", "older")
	s.CLI("promote", "locked", "older")
	Equal(t, shelfVersion(s, "older"), "1.1.0")

	// A stack keeps its provider when a newer one turns up, and when the mirror has lost it.
	s.Stop()
	if err := errors.Join(os.RemoveAll(filepath.Join(mirror, shelfAddress)),
		os.RemoveAll(s.DataDir()+"/prepared")); err != nil {
		t.Fatal(err)
	}
	add("1.2.0")
	s.Launch()
	s.Update("free", nil, "succeeded")
	Equal(t, shelfVersion(s, "free"), "1.1.0")
}

func TestProvidersComeFromANetworkMirrorOrARegistry(t *testing.T) {
	t.Parallel()
	files, author := newSite(), newSigner()
	host := TLSServer(t, files)
	archive := zipped("terraform-provider-shelf_v1.0.0", shelfProgram(t))
	sum := fmt.Sprintf("%x", sha256.Sum256(archive))
	author.publish(files, "/shelf.zip", archive, "/sums")
	files.put("/mirror/"+shelfAddress+"/index.json", `{"versions": {"1.0.0": {}}}`)
	files.put("/mirror/"+shelfAddress+"/1.0.0.json", Object{"archives": Object{platform: Object{"url": "/shelf.zip"}}})
	files.put("/.well-known/terraform.json", `{"providers.v1": "/v1/"}`)
	target := Object{"os": runtime.GOOS, "arch": runtime.GOARCH}
	files.put("/v1/cmpd/shelf/versions",
		Object{"versions": []Object{{"version": "1.0.0", "protocols": []string{"6.0"}, "platforms": []Object{target}}}})
	files.put("/v1/cmpd/shelf/1.0.0/download/"+runtime.GOOS+"/"+runtime.GOARCH, Object{
		"os": runtime.GOOS, "arch": runtime.GOARCH, "protocols": []string{"6.0"}, "filename": "shelf.zip",
		"download_url": "/shelf.zip",
		"shasum":       sum, "shasums_url": "/sums", "shasums_signature_url": "/sums.sig",
		"signing_keys": Object{"gpg_public_keys": []Object{{"ascii_armor": author.publicKey()}}},
	})

	for address, args := range map[string][]string{
		shelfAddress: {"--provider-mirror", host.URL + "/mirror"},
		strings.TrimPrefix(host.URL, "https://") + "/cmpd/shelf": nil,
	} {
		s := NewProcess(t, args...)
		s.DatabaseURL, s.Env = pgtest.URL(t), []string{trusting(t, host)}
		s.Launch()
		s.Seed()
		s.Publish("tampered", usesShelf(t, address, "1.0.0", foreignHash, "zh:"+strings.Repeat("0", 64)))
		Contains(t, s.Order("tampered", "t", nil, "failed").Text("error"), "checksums")

		before := files.count("/shelf.zip")
		s.Publish("first", usesShelf(t, address, "1.0.0", foreignHash, "zh:"+sum))
		s.Said("first", "first")
		s.Publish("second", usesShelf(t, address, ""))
		s.Said("second", "second")
		Equal(t, files.count("/shelf.zip")-before, "1")
	}
}
