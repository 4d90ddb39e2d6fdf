package backends

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"

	"cmpd/internal/driver"
)

const stateFile = "terraform.tfstate"

var (
	bucket = setting{name: "bucket", required: true}
	key    = setting{name: "key", required: true}

	service = kind{locate: inService, settings: []setting{
		{name: "hostname", env: "TF_CLOUD_HOSTNAME", otherwise: "app.terraform.io"},
		{name: "organization", env: "TF_CLOUD_ORGANIZATION", required: true},
		{name: "workspaces.name"},
		{name: "workspaces.prefix"},
	}}
)

// kinds has the backends of Terraform and OpenTofu, by type.
var kinds = map[string]kind{
	"remote": service,
	"cloud":  service,
	"s3": {locate: inS3, settings: []setting{
		bucket, key, {name: "workspace_key_prefix", otherwise: "env:"}, {name: "endpoint"}, {name: "endpoints.s3"},
	}},
	"gcs": {locate: inGCS, settings: []setting{bucket, {name: "prefix"}}},
	"azurerm": {locate: inAzure, settings: []setting{
		{name: "storage_account_name", required: true}, {name: "container_name", required: true}, key,
	}},
	"http": {locate: atURL, settings: []setting{{name: "address", env: "TF_HTTP_ADDRESS", required: true}}},
	"local": {locate: onDisk, settings: []setting{
		{name: "path", otherwise: stateFile}, {name: "workspace_dir", otherwise: "terraform.tfstate.d"},
	}},
	"consul": {locate: inConsul, settings: []setting{
		{name: "path", required: true}, {name: "address", env: "CONSUL_HTTP_ADDR"}, {name: "datacenter"},
	}},
	"pg": {locate: inPostgres, settings: []setting{
		{name: "conn_str", env: "PG_CONN_STR", required: true},
		{name: "schema_name", env: "PG_SCHEMA_NAME", otherwise: "terraform_remote_state"},
		{name: "table_name", env: "PG_TABLE_NAME", otherwise: "states"},
	}},
	"kubernetes": {locate: inKubernetes, settings: []setting{
		{name: "secret_suffix", required: true},
		{name: "namespace", env: "KUBE_NAMESPACE", otherwise: "default"},
		{name: "host", env: "KUBE_HOST"},
		{name: "config_context", env: "KUBE_CTX"},
	}},
	"oss": {locate: belowPrefix("oss"), settings: []setting{
		bucket, {name: "prefix", otherwise: "env:"}, {name: "key", otherwise: stateFile},
	}},
	"cos": {locate: belowPrefix("cos"), settings: []setting{
		bucket, {name: "prefix"}, {name: "key", otherwise: stateFile},
	}},
	"oci": {locate: inOCI, settings: []setting{
		{name: "namespace", required: true},
		bucket,
		{name: "key", otherwise: stateFile},
		{name: "workspace_key_prefix", otherwise: "tf-state-env"},
	}},
}

// objectKey puts the state of a workspace below a prefix, and leaves the default one where its key says.
func (s state) objectKey() string {
	if s.isDefault() {
		return s.settings["key"]
	}
	return path.Join(s.settings["workspace_key_prefix"], s.workspace, s.settings["key"])
}

// suffix is what some backends add to a key for a workspace.
func (s state) suffix(separator string) string {
	if s.isDefault() {
		return ""
	}
	return separator + s.workspace
}

var userOfURL = regexp.MustCompile(`^([\w+]+://)?(?:[^/]*@)?([^/?#]*)`)

// host gives that of a setting which is a host or a URL, and leaves no more of the setting than that and its scheme.
func (s state) host(name string) string {
	parts := userOfURL.FindStringSubmatch(s.settings[name])
	s.settings[name] = parts[1] + parts[2]
	return strings.TrimSuffix(strings.ToLower(parts[2]), ":443")
}

func inS3(s state) (driver.StateAddress, error) {
	server := cmp.Or(s.host("endpoints.s3"), s.host("endpoint"))
	if strings.HasSuffix(server, ".amazonaws.com") {
		server = "amazonaws.com" // a bucket is the same through each of them
	}
	return driver.StateAddress{Path: "s3://" + s.settings["bucket"] + "/" + s.objectKey(), Server: server}, nil
}

func inOCI(s state) (driver.StateAddress, error) {
	where := "oci://" + s.settings["namespace"] + "/" + s.settings["bucket"] + "/" + s.objectKey()
	return driver.StateAddress{Path: where}, nil
}

func inGCS(s state) (driver.StateAddress, error) {
	where := path.Join(s.settings["bucket"], s.settings["prefix"], s.workspace+".tfstate")
	return driver.StateAddress{Path: "gs://" + where}, nil
}

func belowPrefix(scheme string) func(state) (driver.StateAddress, error) {
	return func(s state) (driver.StateAddress, error) {
		where := path.Join(s.settings["bucket"], s.settings["prefix"], s.suffix("/"), s.settings["key"])
		return driver.StateAddress{Path: scheme + "://" + where}, nil
	}
}

func inAzure(s state) (driver.StateAddress, error) {
	container := s.settings["storage_account_name"] + "/" + s.settings["container_name"]
	return driver.StateAddress{Path: "azurerm://" + container + "/" + s.settings["key"] + s.suffix("env:")}, nil
}

func inConsul(s state) (driver.StateAddress, error) {
	server := strings.TrimSpace(s.host("address") + " " + s.settings["datacenter"])
	return driver.StateAddress{Path: "consul:" + s.settings["path"] + s.suffix("-env:"), Server: server}, nil
}

func inKubernetes(s state) (driver.StateAddress, error) {
	secret := s.settings["namespace"] + "/tfstate-" + s.workspace + "-" + s.settings["secret_suffix"]
	server := cmp.Or(s.host("host"), s.settings["config_context"])
	return driver.StateAddress{Path: "kubernetes:" + secret, Server: server}, nil
}

// inService takes the workspace for the whole name where the settings choose workspaces by their tags.
func inService(s state) (driver.StateAddress, error) {
	name := s.settings["workspaces.name"]
	if name == "" && s.isDefault() {
		return driver.StateAddress{}, errors.New("the backend needs workspaces.name in its config, or a workspace")
	}
	name = cmp.Or(name, s.settings["workspaces.prefix"]+s.workspace)
	where := s.host("hostname") + "/" + s.settings["organization"] + "/" + name
	return driver.StateAddress{Path: "remote://" + strings.ToLower(where)}, nil
}

// atURL keeps only a digest of a query, which may name the state or hold a token.
func atURL(s state) (driver.StateAddress, error) {
	parsed, err := url.Parse(s.settings["address"])
	if err != nil || parsed.Host == "" {
		return driver.StateAddress{}, errors.New("the address of the backend http is no URL")
	}
	server := "with no query"
	if parsed.RawQuery != "" {
		server = fmt.Sprintf("with the query %.6x", sha256.Sum256([]byte(parsed.Query().Encode())))
	}
	host := s.host("address")
	s.settings["address"] += parsed.EscapedPath()
	where := "http://" + host + strings.TrimSuffix(parsed.EscapedPath(), "/")
	return driver.StateAddress{Path: where, Server: server}, nil
}

func onDisk(s state) (driver.StateAddress, error) {
	file := cmp.Or(s.settings["path"], stateFile)
	if !s.isDefault() {
		file = path.Join(s.settings["workspace_dir"], s.workspace, stateFile)
	}
	if path.IsAbs(file) {
		return driver.StateAddress{Path: "local:" + path.Clean(file)}, nil
	}
	return driver.StateAddress{Path: "local:" + path.Join(s.templatePath, file), InSource: true}, nil
}

var connectionWord = regexp.MustCompile(`(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|(\S*))`)

// inPostgres reads a connection string as a URL, or as words such as host=db.
func inPostgres(s state) (driver.StateAddress, error) {
	words := map[string]string{}
	if text := s.settings["conn_str"]; !strings.HasPrefix(text, "postgres") {
		for _, word := range connectionWord.FindAllStringSubmatch(text, -1) {
			words[word[1]] = word[2] + word[3]
		}
	} else if parsed, err := url.Parse(text); err == nil {
		words["host"], words["port"] = parsed.Hostname(), parsed.Port()
		words["dbname"] = strings.TrimPrefix(parsed.Path, "/")
	}
	if words["dbname"] == "" {
		return driver.StateAddress{}, errors.New("the conn_str of the backend pg names no database")
	}
	server := ""
	if words["host"] != "" {
		server = strings.ToLower(words["host"]) + ":" + cmp.Or(words["port"], "5432")
	}
	s.settings["conn_str"] = "postgres://" + server + "/" + words["dbname"]
	row := strings.Join([]string{words["dbname"], s.settings["schema_name"], s.settings["table_name"], s.workspace},
		"/")
	return driver.StateAddress{Path: "pg:" + row, Server: server}, nil
}
