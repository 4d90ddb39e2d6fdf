package cfntemplate

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/format/jsonval"
)

// form is how a property names a file in S3.
type form int

const (
	asS3URI          form = iota // s3://BUCKET/KEY
	asURL                        // https://…
	asBucketAndKey               // {Bucket, Key}
	asS3BucketAndKey             // {S3Bucket, S3Key}
)

// content is what a property expects of its file.
type content int

const (
	plainFile content = iota
	zipFile           // a folder, or a file that is no archive, is packed
	templateFile
)

type artifactProperty struct {
	path    string
	form    form
	content content
}

var appSyncCode = []artifactProperty{
	{path: "RequestMappingTemplateS3Location"}, {path: "ResponseMappingTemplateS3Location"}, {path: "CodeS3Location"},
}

// artifactProperties has the properties that may name a local file, as for `aws cloudformation package`.
var artifactProperties = map[string][]artifactProperty{
	NestedStack:                                 {{"TemplateURL", asURL, templateFile}},
	"AWS::ApiGateway::RestApi":                  {{"BodyS3Location", asBucketAndKey, plainFile}},
	"AWS::ApiGatewayV2::Api":                    {{"BodyS3Location", asBucketAndKey, plainFile}},
	"AWS::AppSync::FunctionConfiguration":       appSyncCode,
	"AWS::AppSync::GraphQLSchema":               {{path: "DefinitionS3Location"}},
	"AWS::AppSync::Resolver":                    appSyncCode,
	"AWS::CloudFormation::StackSet":             {{"TemplateURL", asURL, templateFile}},
	"AWS::CodeCommit::Repository":               {{"Code.S3", asBucketAndKey, zipFile}},
	"AWS::ElasticBeanstalk::ApplicationVersion": {{"SourceBundle", asS3BucketAndKey, zipFile}},
	"AWS::Glue::Job":                            {{path: "Command.ScriptLocation"}},
	"AWS::Lambda::Function":                     {{"Code", asS3BucketAndKey, zipFile}},
	"AWS::Lambda::LayerVersion":                 {{"Content", asS3BucketAndKey, zipFile}},
	"AWS::Serverless::Api":                      {{path: "DefinitionUri"}},
	"AWS::Serverless::Application":              {{"Location", asURL, templateFile}},
	"AWS::Serverless::Function":                 {{"CodeUri", asS3URI, zipFile}},
	"AWS::Serverless::HttpApi":                  {{path: "DefinitionUri"}},
	"AWS::Serverless::LayerVersion":             {{"ContentUri", asS3URI, zipFile}},
	"AWS::Serverless::StateMachine":             {{path: "DefinitionUri"}},
	"AWS::StepFunctions::StateMachine":          {{"DefinitionS3Location", asBucketAndKey, plainFile}},
}

// artifact is a place in a template that names a local file or folder.
type artifact struct {
	artifactProperty
	// logicalID is empty outside Resources. At leads to the place, or as near as is known, for its line.
	logicalID string
	at        []string
	// target is the path in the source.
	target string
	// holder is the object whose member key names it.
	holder map[string]any
	key    string
}

var remote = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*://|arn:|\{\{resolve:)`)

// artifacts lists the local files that a copy of the template's body names.
func (t *Template) artifacts(body map[string]any) []artifact {
	var found []artifact
	add := func(property artifactProperty, logicalID string, within any, at ...string) {
		steps := strings.Split(property.path, ".")
		for _, step := range steps[:len(steps)-1] {
			within = asObject(within)[step]
		}
		holder, key := asObject(within), steps[len(steps)-1]
		if local, _ := holder[key].(string); local != "" && !remote.MatchString(local) {
			target := strings.ReplaceAll(local, `\`, "/")
			if !path.IsAbs(target) {
				target = path.Join(path.Dir(t.Path), target)
			}
			found = append(found, artifact{property, logicalID, append(at, steps...), target, holder, key})
		}
	}
	resources := asObject(body["Resources"])
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		for _, property := range artifactProperties[t.Resources[name].Type] {
			add(property, name, asObject(resources[name])["Properties"], "Resources", name, "Properties")
		}
	}
	add(artifactProperty{"Function.CodeUri", asS3URI, zipFile}, "", body["Globals"], "Globals")
	for _, call := range macroCalls(body) {
		if jsonval.At(call, "Name") == "AWS::Include" {
			add(artifactProperty{path: "Parameters.Location"}, "", call, "Resources")
		}
	}
	return found
}

// Bucket is where local files go.
type Bucket struct {
	Name string
	// URL is that under which CloudFormation finds the bucket's keys.
	URL string
}

func (a artifact) pointTo(bucket Bucket, key string) {
	switch a.form {
	case asS3URI:
		a.holder[a.key] = "s3://" + bucket.Name + "/" + key
	case asURL:
		a.holder[a.key] = bucket.URL + "/" + key
	case asBucketAndKey:
		a.holder[a.key] = map[string]any{"Bucket": bucket.Name, "Key": key}
	case asS3BucketAndKey:
		a.holder[a.key] = map[string]any{"S3Bucket": bucket.Name, "S3Key": key}
	}
}
