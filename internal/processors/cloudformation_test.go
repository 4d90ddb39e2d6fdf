package processors

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"cmpd/internal/format/jsonval"
)

// awsSchemas gives a reader of the schemas that AWS publishes for CloudFormation's types, as cfn-lint carries them.
func awsSchemas(t *testing.T) func(resourceType string) any {
	var index string
	_ = filepath.WalkDir("../../.tools/cfn-schemas", func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, "schemas/providers/us_east_1.py") {
			index = path
			return fs.SkipAll
		}
		return nil
	})
	if index == "" {
		t.Fatal("CloudFormation's schemas are missing: scripts/test --peers installs them")
	}
	files := map[string]string{}
	entry := regexp.MustCompile(`"(AWS::[\w:]+)": "(\w+)"`)
	for _, match := range entry.FindAllStringSubmatch(string(must(os.ReadFile(index))), -1) {
		files[match[1]] = filepath.Join(index, "../../resources", match[2]+".json")
	}
	return func(resourceType string) any {
		if files[resourceType] == "" {
			return nil
		}
		return must(jsonval.Decode(must(os.ReadFile(files[resourceType]))))
	}
}

// hasProperty reports whether a mapping's path leads to something in a JSON schema.
func hasProperty(root any, path string) bool {
	schema := root
	for key := range strings.SplitSeq(path, ".") {
		for jsonval.At(schema, "$ref") != nil {
			pointer := strings.TrimPrefix(jsonval.Text(jsonval.At(schema, "$ref")), "#/")
			schema = jsonval.At(root, strings.ReplaceAll(pointer, "/", "."))
		}
		if _, notIndex := strconv.Atoi(key); key == "*" || notIndex == nil {
			schema = jsonval.At(schema, "items")
		} else {
			schema = jsonval.At(schema, "properties."+key)
		}
	}
	return schema != nil
}

func TestPeerCloudFormationsMappingsFitTheSchemasThatAWSPublishes(t *testing.T) {
	schemaOf := awsSchemas(t)
	for name, mapping := range shippedMappings(t) {
		if !strings.HasPrefix(name, "AWS::") {
			continue
		}
		schema := schemaOf(name)
		if schema == nil {
			t.Errorf("AWS has no type %s", name)
			continue
		}
		expressions := []string{cmp.Or(mapping.ObjectID, "id")}
		for _, attribute := range mapping.Attributes {
			expressions = append(expressions, attribute.From)
		}
		for _, reference := range mapping.references() {
			expressions = append(expressions, reference.path())
		}
		for _, c := range choices(strings.Join(expressions, " or ")) {
			// A path in small letters is the driver's own.
			if unicode.IsUpper(rune(c.path[0])) && !hasProperty(schema, c.path) {
				t.Errorf("%s has no property %s", name, c.path)
			}
		}
	}
	if hasProperty(schemaOf("AWS::EC2::VPC"), "Tags.*.NoSuch") || !hasProperty(schemaOf("AWS::EC2::VPC"), "Tags.*.Key") {
		t.Error("the check itself is wrong")
	}
}
