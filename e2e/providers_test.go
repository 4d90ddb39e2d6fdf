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
)

const (
	shelfAddress = "example.com/cmpd/shelf"
	// A hash as a lock file from another platform has it.
	foreignHash = "h1:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU="
)

func shelfProgram(t *testing.T) []byte {
	return must(os.ReadFile(filepath.Join(shelfMirror(t), shelfAddress, "1.0.0", platform, "terraform-provider-shelf_v1.0.0")))
}

// usesShelf writes a template that needs the provider and makes nothing. With a version, it has a lock file.
func usesShelf(t *testing.T, address, version string, hashes ...string) string {
	dir := write(t, "main.tf", fmt.Sprintf("terraform {\n  required_providers {\n    shelf = { source = %q, version = \"< 2\" }\n  }\n}\n", address)+says("ok"))
	if version != "" {
		rewrite(t, dir, ".terraform.lock.hcl", savedOnWindows(fmt.Sprintf("provider %q {\n  version = %q\n  hashes = [\"%s\"]\n}\n", address, version, strings.Join(hashes, `", "`))))
	}
	return dir
}

func (s *server) shelfVersion(stack string) string {
	for _, version := range s.get("/stacks/" + stack + "/revisions").at("items.0.providers").any.(object) {
		return version.(string)
	}
	return ""
}

func TestProviderVersionsFollowTheLockFileAndTheItem(t *testing.T) {
	mirror := t.TempDir()
	add := func(version string) {
		rewrite(t, mirror, fmt.Sprintf("%s/terraform-provider-shelf_%s_%s.zip", shelfAddress, version, platform),
			string(zipped("terraform-provider-shelf_v"+version, shelfProgram(t))))
	}
	for _, version := range []string{"1.0.0", "1.1.0", "2.0.0"} {
		add(version)
	}
	s := start(t, "--provider-dir", mirror)
	s.publish("free", usesShelf(t, shelfAddress, ""))
	s.said("free", "free")
	equal(t, s.shelfVersion("free"), "1.1.0")

	locked := usesShelf(t, shelfAddress, "1.0.0", foreignHash)
	s.publish("locked", locked)
	contains(t, s.orderLog(s.order("locked", "locked", nil, "succeeded")), "only its version was checked")
	equal(t, s.shelfVersion("locked"), "1.0.0")

	// The item's constraint beats the lock file, and holds beside the template's own.
	s.publish("locked", locked, `provider_versions: {shelf: ">= 1.1"}`)
	s.said("locked", "asked")
	equal(t, s.shelfVersion("asked"), "1.1.0")
	s.update("locked", nil, "succeeded")
	equal(t, s.shelfVersion("locked"), "1.0.0")
	s.cli("update", "locked", "--template-version", "latest")
	equal(t, s.shelfVersion("locked"), "1.1.0")

	// A stack keeps its provider when a newer one turns up, and when the mirror has lost it.
	s.stop()
	if err := errors.Join(os.RemoveAll(filepath.Join(mirror, shelfAddress)), os.RemoveAll(s.dataDir()+"/prepared")); err != nil {
		t.Fatal(err)
	}
	add("1.2.0")
	s.launch()
	s.update("free", nil, "succeeded")
	equal(t, s.shelfVersion("free"), "1.1.0")
}

func TestProvidersComeFromANetworkMirrorOrARegistry(t *testing.T) {
	t.Parallel()
	files, author := newSite(), newSigner()
	host := tlsServer(t, files)
	archive := zipped("terraform-provider-shelf_v1.0.0", shelfProgram(t))
	sum := fmt.Sprintf("%x", sha256.Sum256(archive))
	author.publish(files, "/shelf.zip", archive, "/sums")
	files.put("/mirror/"+shelfAddress+"/index.json", `{"versions": {"1.0.0": {}}}`)
	files.put("/mirror/"+shelfAddress+"/1.0.0.json", object{"archives": object{platform: object{"url": "/shelf.zip"}}})
	files.put("/.well-known/terraform.json", `{"providers.v1": "/v1/"}`)
	target := object{"os": runtime.GOOS, "arch": runtime.GOARCH}
	files.put("/v1/cmpd/shelf/versions", object{"versions": []object{{"version": "1.0.0", "protocols": []string{"6.0"}, "platforms": []object{target}}}})
	files.put("/v1/cmpd/shelf/1.0.0/download/"+runtime.GOOS+"/"+runtime.GOARCH, object{
		"os": runtime.GOOS, "arch": runtime.GOARCH, "protocols": []string{"6.0"}, "filename": "shelf.zip", "download_url": "/shelf.zip",
		"shasum": sum, "shasums_url": "/sums", "shasums_signature_url": "/sums.sig",
		"signing_keys": object{"gpg_public_keys": []object{{"ascii_armor": author.publicKey()}}},
	})

	for address, args := range map[string][]string{
		shelfAddress: {"--provider-mirror", host.URL + "/mirror"},
		strings.TrimPrefix(host.URL, "https://") + "/cmpd/shelf": nil,
	} {
		s := newServer(t, args...)
		s.databaseURL, s.env = pgtest.URL(t), []string{trusting(t, host)}
		s.launch()
		s.seed()
		s.publish("tampered", usesShelf(t, address, "1.0.0", foreignHash, "zh:"+strings.Repeat("0", 64)))
		contains(t, s.order("tampered", "t", nil, "failed").text("error"), "checksums")

		before := files.count("/shelf.zip")
		s.publish("first", usesShelf(t, address, "1.0.0", foreignHash, "zh:"+sum))
		s.said("first", "first")
		s.publish("second", usesShelf(t, address, ""))
		s.said("second", "second")
		equal(t, files.count("/shelf.zip")-before, "1")
	}
}
