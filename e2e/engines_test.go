package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres/pgtest"
)

const platform = runtime.GOOS + "_" + runtime.GOARCH

func allEngines(t *testing.T) []string {
	return []string{"--engine-dir", tool(t, "aws/bin"), "--engine-dir", tool(t, "terraform-1.5/bin"), "--engine-dir", tool(t, "tofu/bin")}
}

func (s *server) ranOn(stack string) string {
	revision := s.get("/stacks/" + stack + "/revisions").at("items.0")
	return revision.text("engine") + " " + revision.text("engine_version")
}

var otherEngines = map[string]string{"terraform 1.5.7": `engine_version: "~> 1.5.0"`, "tofu 1.11.5": "engine: tofu"}

func TestTheMainJobOnOtherEnginesAndAWS(t *testing.T) {
	s := startForAWS(t, allEngines(t)...)
	m := startMoto(t)
	s.useMoto(m)
	dir := write(t, "main.tf", `
variable "a" {}
variable "b" {}
provider "aws" {
  access_key = "${var.a}"
  secret_key = "${var.b}"
}
resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }
resource "aws_subnet" "main" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.1.0/24"
}`)
	for engine, item := range otherEngines {
		name, _, _ := strings.Cut(engine, " ")
		s.publish(name, dir, item)
		s.cli("order", name, "--stack", name, "--location", "eu-west-1")
		equal(t, s.ranOn(name), engine)
		equal(t, m.takeSigners(), `["MAPPEDKEY in eu-west-1"]`)
		equal(t, s.cis("stack="+name, "class"), `["cmdb_ci_cloud_subnet","cmdb_ci_network"]`)
		s.destroy(name)
		equal(t, len(s.cis("stack="+name+"&retired=true", "id")), "2")
	}
	s.hidden(awsCanary)
}

func TestOtherEnginesKeepTextSecretsAndWhatTheyMade(t *testing.T) {
	t.Parallel()
	for engine, item := range otherEngines {
		t.Run(engine, func(t *testing.T) {
			s := start(t, allEngines(t)...)
			for _, template := range []string{"text", "partial", "secret", "noisy", "repo/stacks/app"} {
				s.item(template, item)
			}
			const text = "\"a\" \\ ${x} %{y}\né"
			s.order("text", "t", object{"text": text, "serial": number("9007199254740993")}, "succeeded")
			equal(t, s.stack("t").at("outputs"), jsonval.Text(object{"text": text, "serial": number("9007199254740993")}))
			equal(t, s.ranOn("t"), engine)
			contains(t, s.order("partial", "p", nil, "failed").text("error"), "terraform_data.second")
			equal(t, len(s.cis("stack=p", "id")), "2")
			s.destroy("p")
			contains(t, s.orderLog(s.order("noisy", "n", nil, "succeeded")), "(local-exec): the end")
			s.order("app", "a", nil, "succeeded")
			s.order("secret", "s", object{"password": "canary-on-" + engine[:4]}, "succeeded")
			s.hidden("canary-on-")

			s.publish("w", write(t, "main.tf", "resource \"terraform_data\" \"x\" {}\noutput \"says\" { value = terraform.workspace }"), item, "workspace: blue")
			equal(t, s.said("w", "w"), "blue")
			contains(t, s.orderLog(s.destroy("w")), "1 destroyed")

			crashing := newServer(t, append(allEngines(t), "--offline")...)
			crashing.databaseURL = pgtest.URL(t)
			killedInMidApply(t, crashing, item)
		})
	}
}

func requires(constraint string) string {
	return fmt.Sprintf("terraform {\n  required_version = %q\n}\n", constraint) + says("ok")
}

func TestEnginesAreChosenByConstraintAndNeverGoBack(t *testing.T) {
	s := start(t, allEngines(t)...)
	s.publish("v", write(t, "main.tf", requires("~> 1.5.0")))
	s.said("v", "s")
	equal(t, s.ranOn("s"), "terraform 1.5.7")

	s.publish("v", write(t, "main.tf", requires(">= 99")))
	contains(t, s.check(object{"item": "v"})[0], `">= 99"`, "terraform 1.5.7", "terraform 1.15.5")
	equal(t, s.form("v").at("required"), "[]")

	s.publish("v", write(t, "main.tf", requires("< 1.16")))
	s.cli("update", "s", "--template-version", "latest")
	equal(t, s.ranOn("s"), "terraform 1.15.5")
	s.publish("v", write(t, "main.tf", requires("~> 1.5.0")))
	contains(t, s.cliFails("update", "s", "--template-version", "latest", "--dry-run"), "1.15.5 or later, since a stack never goes back")
	s.destroy("s")

	s.publish("t", write(t, "main.tf", says("terraform"), "main.tofu", says("tofu")), "engine: tofu")
	equal(t, s.said("t", "t"), "tofu")
}

// site serves files from memory, and counts the downloads of each.
type site struct {
	mu        sync.Mutex
	files     map[string][]byte
	downloads map[string]int
}

func newSite() *site { return &site{files: map[string][]byte{}, downloads: map[string]int{}} }

func (s *site) put(path string, content any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	data, ok := content.([]byte)
	if !ok {
		data = []byte(jsonval.Text(content))
	}
	s.files[path] = data
}

func (s *site) count(path string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.downloads[path]
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	data, ok := s.files[r.URL.Path]
	s.downloads[r.URL.Path]++
	s.mu.Unlock()
	if !ok {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", map[bool]string{true: "application/zip", false: "application/json"}[strings.HasSuffix(r.URL.Path, ".zip")])
	w.Header().Set("Content-Length", fmt.Sprint(len(data)))
	_, _ = w.Write(data)
}

func zipped(name string, program []byte) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	header := &zip.FileHeader{Name: name}
	header.SetMode(0o755)
	must(must(archive.CreateHeader(header)).Write(program))
	archive.Close()
	return out.Bytes()
}

type signer struct{ *openpgp.Entity }

func newSigner() signer { return signer{must(openpgp.NewEntity("mirror", "", "", nil))} }

func (s signer) publicKey() string {
	var out strings.Builder
	armored := must(armor.Encode(&out, openpgp.PublicKeyType, nil))
	_ = s.Serialize(armored)
	armored.Close()
	return out.String()
}

// publish puts an archive on the site, with its signed checksum at sums.
func (s signer) publish(site *site, path string, archive []byte, sums string) {
	list := fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(archive), filepath.Base(path))
	var signature bytes.Buffer
	_ = openpgp.DetachSign(&signature, s.Entity, bytes.NewReader(list), nil)
	site.put(path, archive)
	site.put(sums, list)
	site.put(sums+".sig", signature.Bytes())
}

func TestEnginesAreInstalledFromASignedMirror(t *testing.T) {
	t.Parallel()
	files, trusted := newSite(), newSigner()
	mirror := httptest.NewServer(files)
	defer mirror.Close()
	genuine := zipped("terraform", must(os.ReadFile(tool(t, "terraform-1.5/bin/terraform"))))
	versions := object{}
	archivePath := func(version string) string {
		return fmt.Sprintf("/terraform/%s/terraform_%[1]s_%s.zip", version, platform)
	}
	release := func(version string, by signer, archive []byte) {
		sums := "terraform_" + version + "_SHA256SUMS"
		by.publish(files, archivePath(version), archive, "/terraform/"+version+"/"+sums)
		versions[version] = object{"name": "terraform", "version": version, "shasums": sums, "shasums_signature": sums + ".sig", "builds": []object{{
			"os": runtime.GOOS, "arch": runtime.GOARCH, "filename": filepath.Base(archivePath(version)), "url": mirror.URL + archivePath(version),
		}}}
		files.put("/terraform/"+version+"/index.json", versions[version])
		files.put("/terraform/index.json", object{"name": "terraform", "versions": versions})
	}
	other := zipped("terraform", []byte("#!/bin/sh\nexit 1\n"))
	release("1.5.6", trusted, other)
	release("1.5.7", trusted, genuine)
	release("1.5.8-rc1", trusted, other)
	release("1.6.1", newSigner(), other)
	release("1.6.2", trusted, genuine)
	files.put(archivePath("1.6.2"), other)

	s := startOnline(t, "--engine-mirror", mirror.URL, "--engine-mirror-key", write(t, "key", trusted.publicKey())+"/key")
	for constraint, want := range map[string]string{"1.6.1": "unable to verify checksums signature", "1.6.2": "checksum"} {
		s.publish("bad", write(t, "main.tf", requires(constraint)))
		contains(t, s.order("bad", "bad", nil, "failed").text("error"), "installing terraform "+constraint, want)
	}
	s.publish("none", write(t, "main.tf", requires(">= 99")))
	contains(t, s.check(object{"item": "none"})[0], "No release meets that either")

	s.publish("old", write(t, "main.tf", requires("~> 1.5.0")))
	for _, order := range []value{s.place("old", "a", nil), s.place("old", "b", nil)} {
		s.await(order, "succeeded")
		equal(t, s.ranOn(order.text("stack")), "terraform 1.5.7")
	}
	equal(t, files.count(archivePath("1.5.7")), "1")
	equal(t, len(must(os.ReadDir(s.dataDir()+"/engines"))), "1")
}
