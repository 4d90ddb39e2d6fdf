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
	. "cmpd/internal/server/servertest"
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
func seedRelease(s *Server) (paths []string) {
	s.Seed()
	requester := s.User("hush-user", "requester", "hush-group")
	s.Apply(OthersDefinitions + "\n---" + releaseDefinitions)
	s.Item("text", "lease: {default: 30d}")
	s.Item("secret")
	inLocal := func(request Object) Value {
		request["account"] = "local"
		return s.Expect(202, "POST /orders", request).Value
	}
	s.Await(s.Send("POST /orders", releaseOrder, "Idempotency-Key", "once").Value, "succeeded")
	s.Update("source", Object{"serial": 2}, "succeeded")
	s.Await(inLocal(Object{"item": "text", "stack": "linked", "parameters": Object{"text": Output("source.text")}}),
		"succeeded")
	s.Await(inLocal(Object{"item": "secret", "stack": "secret", "parameters": Object{"password": releaseSecret}}),
		"succeeded")
	s.Await(inLocal(Object{"item": "text", "stack": "ended"}), "succeeded")
	s.Destroy("ended")
	s.Preview("linked", Object{"serial": 5})
	s.Await(requester.Expect(202, "POST /orders",
		Object{"item": "hush-item", "stack": "asked", "account": "local"}).Value, "awaiting_approval")
	s.SeedMachines()

	for _, kind := range s.Get("/kinds").List("items") {
		list := "/" + kind.Text("plural")
		stored := `SELECT min(name) FROM definitions WHERE kind = '` + kind.Text("name") + `' HAVING count(*) > 0`
		if s.Column(stored) == "" {
			s.T.Fatalf("releaseDefinitions needs a %s", kind.Text("name"))
		}
		one := list + "/" + s.Column(stored)
		paths = append(paths, one, one+"/versions")
	}
	for _, order := range s.Get("/orders").List("items") {
		paths = append(paths, "/orders/"+order.Text("id"), "/orders/"+order.Text("id")+"/log")
	}
	for _, id := range strings.Fields(s.Column(`SELECT id FROM cis ORDER BY id`)) {
		paths = append(paths, "/cis/"+id, "/cis/"+id+"/history", "/cis/"+id+"/relations")
	}
	for _, stack := range []string{"source", "linked", "secret"} {
		paths = append(paths, "/stacks/"+stack, "/stacks/"+stack+"/state", "/stacks/"+stack+"/revisions")
	}
	return append(paths, "/stacks/ended", "/stacks/secret/outputs/password", "/stacks/source/diff")
}

func writeRelease(t *testing.T, dir string) {
	s := NewProcess(t, "--offline")
	s.DatabaseURL = pgtest.URL(t)
	s.UseKey(seal.GenerateKey())
	s.Launch()
	paths := seedRelease(s)
	s.ClientEnv["CMPD_NEW_SECRET_KEY"] = releaseKey
	s.CLI(s.OnMachine("key", "rotate")...)
	replies := Object{}
	for _, path := range paths {
		replies[path] = reading(s, path).Any
	}
	files := []string{
		"replies.json", string(Must(json.MarshalIndent(replies, "", " "))) + "\n",
		"openapi.json", string(Must(json.MarshalIndent(s.Get("openapi.json").Any, "", " "))) + "\n",
		"cmpd.backup", s.CLI(s.OnMachine("backup", "-")...),
	}
	local := []string{s.Dir, Must(filepath.Abs("..")), Must(filepath.EvalSymlinks(tool(t, "."))),
		filepath.Clean(os.TempDir()) + "/", Must(os.UserHomeDir()) + "/"}
	for i := 0; i < len(files); i += 2 {
		all := unpackAll([]byte(files[i+1]))
		Lacks(t, files[i], all, local...)
		if files[i] == "cmpd.backup" {
			Contains(t, all, releaseSecret, `variable "serial"`) // or the search has not seen what is sealed
		}
	}
	if t.Failed() {
		t.FailNow()
	}
	Rewrite(t, dir, files...)
}

var byteaValue = regexp.MustCompile(`\\\\x([0-9a-f]+)`)

// unpackAll gives data with all that is inside it: in archives, in bytea columns, and under the fixture's key.
func unpackAll(data []byte) string {
	var inside [][]byte
	if unpacked, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		inside = append(inside, Must(io.ReadAll(unpacked)))
	} else if archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data))); err == nil {
		for _, file := range archive.File {
			inside = append(inside, Must(io.ReadAll(Must(file.Open()))))
		}
	} else if bytes.HasPrefix(data, Must(seal.ParseKey(releaseKey)).Mark()) {
		inside = append(inside, openUnlabelled(data))
	}
	for archive := tar.NewReader(bytes.NewReader(data)); ; {
		if _, err := archive.Next(); err != nil {
			break
		}
		inside = append(inside, Must(io.ReadAll(archive)))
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
		cipher.NewCTR(Must(aes.NewCipher(key)), append(nonce, 0, 0, 0, 2)).XORKeyStream(plain, plain)
		return plain
	}
	own := open(Must(base64.StdEncoding.DecodeString(releaseKey)), sealed[len(seal.MarkOf(sealed)):seal.HeadSize])
	return open(own, sealed[seal.HeadSize:])
}
