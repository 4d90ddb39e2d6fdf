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
	. "cmpd/internal/server/servertest"
)

const platform = runtime.GOOS + "_" + runtime.GOARCH

func allEngines(t *testing.T) []string {
	return []string{"--engine-dir", tool(t, "aws/bin"), "--engine-dir", tool(t, "terraform-1.5/bin"), "--engine-dir",
		tool(t, "tofu/bin")}
}

func ranOn(s *Server, stack string) string {
	revision := s.Get("/stacks/" + stack + "/revisions").At("items.0")
	return revision.Text("engine") + " " + revision.Text("engine_version")
}

var otherEngines = map[string]string{"terraform 1.5.7": `engine_version: "~> 1.5.0"`, "tofu 1.11.5": "engine: tofu"}

func TestPeerTheMainJobOnOtherEnginesAndAWS(t *testing.T) {
	s := startForAWS(t, allEngines(t)...)
	m := startMoto(t)
	useMoto(s, m)
	dir := Write(t, "main.tf", `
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
		s.Publish(name, dir, item)
		s.CLI("order", name, "--stack", name, "--location", "eu-west-1")
		Equal(t, ranOn(s, name), engine)
		Equal(t, m.takeSigners(), `["MAPPEDKEY in eu-west-1"]`)
		Equal(t, s.CIs("stack="+name, "class"), `["cmdb_ci_cloud_subnet","cmdb_ci_network"]`)
		s.Destroy(name)
		Equal(t, len(s.CIs("stack="+name+"&retired=true", "id")), "2")
	}
	s.Hidden(awsCanary)
}

func TestOtherEnginesKeepTextSecretsAndWhatTheyMade(t *testing.T) {
	t.Parallel()
	for engine, item := range otherEngines {
		t.Run(engine, func(t *testing.T) {
			s := StartProcess(t, allEngines(t)...)
			for _, template := range []string{"text", "partial", "secret", "noisy", "repo/stacks/app"} {
				s.Item(template, item)
			}
			const text = "\"a\" \\ ${x} %{y}\né"
			s.Order("text", "t", Object{"text": text, "serial": Number("9007199254740993")}, "succeeded")
			Equal(t, s.Stack("t").At("outputs"),
				jsonval.Text(Object{"text": text, "serial": Number("9007199254740993")}))
			Equal(t, ranOn(s, "t"), engine)
			Contains(t, s.Order("partial", "p", nil, "failed").Text("error"), "terraform_data.second")
			Equal(t, len(s.CIs("stack=p", "id")), "2")
			s.Destroy("p")
			Contains(t, s.OrderLog(s.Order("noisy", "n", nil, "succeeded")), "(local-exec): the end")
			s.Order("app", "a", nil, "succeeded")
			s.Order("secret", "s", Object{"password": "canary-on-" + engine[:4]}, "succeeded")
			s.Hidden("canary-on-")

			s.Publish("w",
				Write(t, "main.tf",
					"resource \"terraform_data\" \"x\" {}\noutput \"says\" { value = terraform.workspace }"), item,
				"workspace: blue")
			Equal(t, s.Said("w", "w"), "blue")
			Contains(t, s.OrderLog(s.Destroy("w")), "1 destroyed")

			crashing := NewProcess(t, append(allEngines(t), "--offline")...)
			crashing.DatabaseURL = pgtest.URL(t)
			killedInMidApply(t, crashing, item)
		})
	}
}

func requires(constraint string) string {
	return fmt.Sprintf("terraform {\n  required_version = %q\n}\n", constraint) + says("ok")
}

func TestEnginesAreChosenByConstraintAndNeverGoBack(t *testing.T) {
	s := StartProcess(t, allEngines(t)...)
	s.Publish("v", Write(t, "main.tf", requires("~> 1.5.0")))
	s.Said("v", "s")
	Equal(t, ranOn(s, "s"), "terraform 1.5.7")

	s.Publish("v", Write(t, "main.tf", requires(">= 99")))
	Contains(t, s.Check(Object{"item": "v"})[0], `">= 99"`, "terraform 1.5.7", "terraform 1.15.5")
	Equal(t, s.Form("v").At("required"), "[]")

	s.Publish("v", Write(t, "main.tf", requires("< 1.16")))
	s.CLI("update", "s", "--template-version", "latest")
	Equal(t, ranOn(s, "s"), "terraform 1.15.5")
	s.Publish("v", Write(t, "main.tf", requires("~> 1.5.0")))
	Contains(t, s.CLIFails("update", "s", "--template-version", "latest", "--dry-run"),
		"1.15.5 or later, since a stack never goes back")
	s.Destroy("s")

	s.Publish("t", Write(t, "main.tf", says("terraform"), "main.tofu", says("tofu")), "engine: tofu")
	Equal(t, s.Said("t", "t"), "tofu")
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
	w.Header().Set("Content-Type",
		map[bool]string{true: "application/zip", false: "application/json"}[strings.HasSuffix(r.URL.Path, ".zip")])
	w.Header().Set("Content-Length", fmt.Sprint(len(data)))
	_, _ = w.Write(data)
}

func zipped(name string, program []byte) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	header := &zip.FileHeader{Name: name}
	header.SetMode(0o755)
	Must(Must(archive.CreateHeader(header)).Write(program))
	archive.Close()
	return out.Bytes()
}

type signer struct{ *openpgp.Entity }

func newSigner() signer { return signer{Must(openpgp.NewEntity("mirror", "", "", nil))} }

func (s signer) publicKey() string {
	var out strings.Builder
	armored := Must(armor.Encode(&out, openpgp.PublicKeyType, nil))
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
	genuine := zipped("terraform", Must(os.ReadFile(tool(t, "terraform-1.5/bin/terraform"))))
	versions := Object{}
	archivePath := func(version string) string {
		return fmt.Sprintf("/terraform/%s/terraform_%[1]s_%s.zip", version, platform)
	}
	release := func(version string, by signer, archive []byte) {
		sums := "terraform_" + version + "_SHA256SUMS"
		by.publish(files, archivePath(version), archive, "/terraform/"+version+"/"+sums)
		versions[version] = Object{"name": "terraform", "version": version, "shasums": sums, "shasums_signature": sums +
			".sig", "builds": []Object{{
			"os": runtime.GOOS, "arch": runtime.GOARCH, "filename": filepath.Base(archivePath(version)),
			"url": mirror.URL + archivePath(version),
		}}}
		files.put("/terraform/"+version+"/index.json", versions[version])
		files.put("/terraform/index.json", Object{"name": "terraform", "versions": versions})
	}
	other := zipped("terraform", []byte("#!/bin/sh\nexit 1\n"))
	release("1.5.6", trusted, other)
	release("1.5.7", trusted, genuine)
	release("1.5.8-rc1", trusted, other)
	release("1.6.1", newSigner(), other)
	release("1.6.2", trusted, genuine)
	files.put(archivePath("1.6.2"), other)

	s := startOnline(t, "--engine-mirror", mirror.URL, "--engine-mirror-key", Write(t, "key", trusted.publicKey())+
		"/key")
	for constraint, want := range map[string]string{"1.6.1": "unable to verify checksums signature", "1.6.2": "checksum"} {
		s.Publish("bad", Write(t, "main.tf", requires(constraint)))
		Contains(t, s.Order("bad", "bad", nil, "failed").Text("error"), "installing terraform "+constraint, want)
	}
	s.Publish("none", Write(t, "main.tf", requires(">= 99")))
	Contains(t, s.Check(Object{"item": "none"})[0], "No release meets that either")

	s.Publish("old", Write(t, "main.tf", requires("~> 1.5.0")))
	for _, order := range []Value{s.Place("old", "a", nil), s.Place("old", "b", nil)} {
		s.Await(order, "succeeded")
		Equal(t, ranOn(s, order.Text("stack")), "terraform 1.5.7")
	}
	Equal(t, files.count(archivePath("1.5.7")), "1")
	Equal(t, len(Must(os.ReadDir(s.DataDir()+"/engines"))), "1")

	// What a speculative plan downloads is not among the engines of real orders.
	NoErrors(t, os.RemoveAll(s.DataDir()+"/engines"))
	s.CLI("plan", "a", "--dir", Write(t, "main.tf", requires("~> 1.5.0")))
	Contains(t, s.OrderLog(s.Update("a", nil, "succeeded")), "Installing terraform 1.5.7")
}
