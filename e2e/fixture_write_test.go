package e2e

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/seal"
)

// releaseDefinitions has, with othersDefinitions, one of each kind.
const releaseDefinitions = `
{kind: User, name: dana, roles: [requester], groups: [hush-group], password: "` + releasePassword + `"}
---
{kind: Policy, name: ask-first, stage: order, action: require_approval, approvers: [hush-group], message: Ask first., items: [hush-item]}
---
{kind: CIClass, name: u_rack, parent: cmdb_ci, attributes: {units: integer}}
---
{kind: ResourceMapping, name: acme_rack, class: u_rack, attributes: {name: name, units: units}}
---
{kind: ResourcePool, name: RackPool, class: u_rack}
---
{kind: CredentialMapping, name: acme, provider: acme, block: Local Datacenter, env: {ACME_TOKEN: credential.token}}
---
{kind: Script, name: Nothing, type: response_processor, source: "function processResponse() { return []; }"}
---
kind: ResourceBlock
name: Rack
class: u_rack
interfaces:
  - name: Racks
    operations:
      - name: Ask
        steps: [{name: ask, type: cloud_api, provider: hush-api, interface: Hush, method: Ask, version: "1.0"}]`

// seedRelease stores some of everything, and gives the paths that read it.
func (s *server) seedRelease() (paths []string) {
	s.seed()
	requester := s.user("hush-user", "requester", "hush-group")
	s.apply(othersDefinitions + "\n---" + releaseDefinitions)
	s.item("text", "lease: {default: 30d}")
	s.item("secret")
	inLocal := func(request object) value {
		request["account"] = "local"
		return s.expect(202, "POST /orders", request).value
	}
	s.await(s.send("POST /orders", releaseOrder, "Idempotency-Key", "once").value, "succeeded")
	s.update("source", object{"serial": 2}, "succeeded")
	s.await(inLocal(object{"item": "text", "stack": "linked", "parameters": object{"text": output("source.text")}}), "succeeded")
	s.await(inLocal(object{"item": "secret", "stack": "secret", "parameters": object{"password": releaseSecret}}), "succeeded")
	s.await(inLocal(object{"item": "text", "stack": "ended"}), "succeeded")
	s.destroy("ended")
	s.preview("linked", object{"serial": 5})
	s.await(requester.expect(202, "POST /orders", object{"item": "hush-item", "stack": "asked", "account": "local"}).value, "awaiting_approval")
	s.seedMachines()

	for _, kind := range s.get("/kinds").list("items") {
		list := "/" + kind.text("plural")
		stored := `SELECT min(name) FROM definitions WHERE kind = '` + kind.text("name") + `' HAVING count(*) > 0`
		if s.column(stored) == "" {
			s.t.Fatalf("releaseDefinitions needs a %s", kind.text("name"))
		}
		one := list + "/" + s.column(stored)
		paths = append(paths, one, one+"/versions")
	}
	for _, order := range s.get("/orders").list("items") {
		paths = append(paths, "/orders/"+order.text("id"), "/orders/"+order.text("id")+"/log")
	}
	for _, id := range strings.Fields(s.column(`SELECT id FROM cis ORDER BY id`)) {
		paths = append(paths, "/cis/"+id, "/cis/"+id+"/history", "/cis/"+id+"/relations")
	}
	for _, stack := range []string{"source", "linked", "secret"} {
		paths = append(paths, "/stacks/"+stack, "/stacks/"+stack+"/state", "/stacks/"+stack+"/revisions")
	}
	return append(paths, "/stacks/ended", "/stacks/secret/outputs/password", "/stacks/source/diff")
}

func writeRelease(t *testing.T, dir string) {
	s := newServer(t, "--offline")
	s.databaseURL = pgtest.URL(t)
	s.useKey(seal.GenerateKey())
	s.launch()
	paths := s.seedRelease()
	s.clientEnv["CMPD_NEW_SECRET_KEY"] = releaseKey
	s.cli(s.onMachine("key", "rotate")...)
	replies := object{}
	for _, path := range paths {
		replies[path] = s.reading(path).any
	}
	files := []string{
		"replies.json", string(must(json.MarshalIndent(replies, "", " "))) + "\n",
		"openapi.json", string(must(json.MarshalIndent(s.get("openapi.json").any, "", " "))) + "\n",
		"cmpd.backup", s.cli(s.onMachine("backup", "-")...),
	}
	local := []string{s.dir, must(filepath.Abs("..")), must(filepath.EvalSymlinks(tool(t, "."))), filepath.Clean(os.TempDir()) + "/", must(os.UserHomeDir()) + "/"}
	for i := 0; i < len(files); i += 2 {
		all := unpackAll([]byte(files[i+1]))
		lacks(t, files[i], all, local...)
		if files[i] == "cmpd.backup" {
			contains(t, all, releaseSecret, `variable "serial"`) // or the search has not seen what is sealed
		}
	}
	if t.Failed() {
		t.FailNow()
	}
	rewrite(t, dir, files...)
}

var byteaValue = regexp.MustCompile(`\\\\x([0-9a-f]+)`)

// unpackAll gives data with all that is inside it: in archives, in bytea columns, and under the fixture's key.
func unpackAll(data []byte) string {
	var inside [][]byte
	if unpacked, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		inside = append(inside, must(io.ReadAll(unpacked)))
	} else if archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data))); err == nil {
		for _, file := range archive.File {
			inside = append(inside, must(io.ReadAll(must(file.Open()))))
		}
	} else if bytes.HasPrefix(data, must(seal.ParseKey(releaseKey)).Mark()) {
		inside = append(inside, openUnlabelled(data))
	}
	for archive := tar.NewReader(bytes.NewReader(data)); ; {
		if _, err := archive.Next(); err != nil {
			break
		}
		inside = append(inside, must(io.ReadAll(archive)))
	}
	for _, match := range byteaValue.FindAllSubmatch(data, -1) {
		if value, err := hex.DecodeString(string(match[1])); err == nil {
			inside = append(inside, value)
		}
	}
	all := []string{string(data)}
	for _, part := range inside {
		all = append(all, unpackAll(part))
	}
	return strings.Join(all, "\n")
}

// openUnlabelled needs no label, since it checks nothing: GCM encrypts as CTR does, counting from 2.
func openUnlabelled(sealed []byte) []byte {
	open := func(key, data []byte) []byte {
		nonce, plain := data[:12:12], bytes.Clone(data[12:len(data)-16])
		cipher.NewCTR(must(aes.NewCipher(key)), append(nonce, 0, 0, 0, 2)).XORKeyStream(plain, plain)
		return plain
	}
	own := open(must(base64.StdEncoding.DecodeString(releaseKey)), sealed[len(seal.MarkOf(sealed)):seal.HeadSize])
	return open(own, sealed[seal.HeadSize:])
}
