package cloudformation

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/driver/cloudformation/cfntemplate"
	"cmpd/internal/format/filetree"
)

const parametersFile = "cmpd-parameters.json"

// exportedParameter is as the aws command reads one.
type exportedParameter struct {
	Key         string  `json:"ParameterKey"`
	Value       *string `json:"ParameterValue,omitempty"`
	UsePrevious bool    `json:"UsePreviousValue,omitempty"`
}

// Export writes the template with its local files, and the parameters. The stack itself stays where it is, in AWS.
func (Driver) Export(ctx context.Context, stack driver.ExportedStack, dir string) error {
	last, err := parseState(stack.State)
	if err != nil {
		return err
	}
	files, err := stack.Template.Source.Files(ctx)
	if err != nil {
		return fmt.Errorf("reading the template's files: %w", err)
	}
	bundle, err := cfntemplate.Load(files, stack.Template.Path)
	if err != nil {
		return err
	}
	if err := extract(files, bundle.Files, dir); err != nil {
		return fmt.Errorf("unpacking the template: %w", err)
	}
	parameters := []exportedParameter{}
	for _, p := range bundle.Parameters {
		parameter := exportedParameter{Key: p.Name, UsePrevious: true} // it may have come from a credential
		if value := stack.Values[p.Name]; value != nil {
			parameter = exportedParameter{Key: p.Name, Value: new(p.Text(value))}
		}
		parameters = append(parameters, parameter)
	}
	text, err := json.MarshalIndent(parameters, "", "  ")
	if err != nil {
		return fmt.Errorf("writing the parameters: %w", err)
	}
	if err := os.WriteFile(filepath.Join(dir, parametersFile), append(text, '\n'), 0o600); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "EXPORTED.md"), []byte(instructions(last, bundle)), 0o600)
}

func extract(source *filetree.Tree, names []string, dir string) error {
	reached := filetree.New()
	for _, name := range names {
		data, executable, _ := source.File(name)
		if err := reached.AddFile(name, int64(len(data)), executable, bytes.NewReader(data)); err != nil {
			return err
		}
	}
	return reached.Extract(dir, nil)
}

func instructions(last state, bundle *cfntemplate.Bundle) string {
	region := placeOf(last.ID).region
	var text strings.Builder
	fmt.Fprintf(&text, "# Exported from cmpd\n\n"+
		"The stack is `%s` in %s, and stays there. To update it without cmpd:\n\n",
		last.Name, region)
	template := "--template-body 'file://" + bundle.Path + "'"
	if bundle.WhyBucket() != "" {
		fmt.Fprintf(&text, "    aws cloudformation package --region %s --template-file '%s' --s3-bucket BUCKET \\\n"+
			"      --output-template-file packaged.yaml\n    aws s3 cp packaged.yaml s3://BUCKET/packaged.yaml\n",
			region, bundle.Path)
		template = "--template-url https://s3." + region + ".amazonaws.com/BUCKET/packaged.yaml"
	}
	fmt.Fprintf(&text, "    aws cloudformation update-stack --region %s --stack-name %s \\\n"+
		"      %s --parameters file://%s \\\n"+
		"      --capabilities CAPABILITY_IAM CAPABILITY_NAMED_IAM CAPABILITY_AUTO_EXPAND\n\n"+
		"%[4]s holds the values that were ordered, with their secrets in clear.\n"+
		"The others keep what they are in AWS.\n",
		region, last.Name, template, parametersFile)
	return text.String()
}
