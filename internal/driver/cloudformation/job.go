package cloudformation

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"cmpd/internal/driver"
	"cmpd/internal/driver/cloudformation/cfntemplate"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// job is a request with its template packed. A destroy and a check for drift need no template.
type job struct {
	*session
	packed *cfntemplate.Package
	// parameters has a text for each one, also where that is its default.
	parameters map[string]string
	uploaded   bool
}

// capabilities acknowledges all that a template may do. Its designer has published it, and what macros, modules and
// nested stacks add can't be told beforehand. The account's own rights still bound it.
var capabilities = []types.Capability{
	types.CapabilityCapabilityIam, types.CapabilityCapabilityNamedIam, types.CapabilityCapabilityAutoExpand,
}

// Prepare packs the template with its local files. It calls nothing in AWS.
func (d Driver) Prepare(ctx context.Context, request driver.Request) (driver.Job, error) {
	s, err := d.open(request)
	if err != nil {
		return nil, err
	}
	j := &job{session: s}
	if request.Destroy || request.DriftOnly {
		return j, nil
	}
	bundle, err := load(ctx, request.Template)
	if err != nil {
		return nil, err
	}
	if why := bundle.WhyBucket(); why != "" && request.Bucket == "" {
		return nil, fmt.Errorf("%s, so the account needs an artifact_bucket to pass it through", why)
	}
	if j.packed, err = bundle.Pack(s.bucket(request.Bucket)); err != nil {
		return nil, err
	}
	if j.parameters, err = parameterTexts(bundle.Template, request.Variables); err != nil {
		return nil, err
	}
	for _, p := range bundle.Parameters {
		if !p.NoEcho && !seal.HasSecret(request.Variables[p.Name]) {
			continue
		}
		text := j.parameters[p.Name]
		s.secrets = append(s.secrets, bundle.Pieces(p.Name, p.Ref(text))...)
		if p.NoEcho {
			s.secrets = append(s.secrets, text, p.Ref(text))
		} else {
			s.warn("%s gets a secret, and is not NoEcho, so AWS shows it to whoever may read the stack", p.Name)
		}
	}
	request.Redactor.Add(s.secrets)
	return j, nil
}

func load(ctx context.Context, template *driver.Template) (*cfntemplate.Bundle, error) {
	files, err := template.Source.Files(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the template's files: %w", err)
	}
	return cfntemplate.Load(files, template.Path)
}

func parameterTexts(template *cfntemplate.Template, variables map[string]any) (map[string]string, error) {
	texts := map[string]string{}
	for _, p := range template.Parameters {
		switch value := seal.Reveal(variables[p.Name]); {
		case value != nil:
			texts[p.Name] = p.Text(value)
		case p.Default != nil:
			texts[p.Name] = *p.Default
		default:
			return nil, fmt.Errorf("the parameter %s has no value and no default", p.Name)
		}
	}
	return texts, nil
}

// submission is what creating a stack, updating one and making a change set have in common.
type submission struct {
	body, url  *string
	parameters []types.Parameter
}

// submit puts the template's files where CloudFormation will look for them.
func (j *job) submit(ctx context.Context) (submission, error) {
	if len(j.packed.Uploads) > 0 && !j.uploaded {
		j.log("Uploading the template's files to the bucket %s.", j.request.Bucket)
		if err := j.upload(ctx, j.request.Bucket, j.packed.Uploads); err != nil {
			return submission{}, err
		}
		j.uploaded = true
	}
	given := submission{url: &j.packed.URL}
	if j.packed.URL == "" {
		given = submission{body: aws.String(string(j.packed.Text))}
	}
	for _, name := range sortedKeys(j.parameters) {
		given.parameters = append(given.parameters,
			types.Parameter{ParameterKey: &name, ParameterValue: aws.String(j.parameters[name])})
	}
	return given, nil
}

// inputs is a digest of what the job sends to AWS. The template's text has the digests of its local files in it.
func (j *job) inputs() string {
	if j.packed == nil {
		return digest(j.route.Region, j.request.Destroy)
	}
	return digest(j.route.Region, string(j.packed.Text), j.parameters)
}

func (j *job) deployment() driver.Deployment {
	return driver.Deployment{TemplateVersion: j.request.Template.Version, Engine: Engine}
}

// handle names a run by the request token that AWS puts on its events.
type handle struct {
	Token string `json:"token"`
}

// token stays the same until a run has ended, so AWS knows a call that is repeated after a crash.
func (j *job) token() string {
	return "cmpd-" + digest(j.request.StackID, j.request.OrderID, j.request.Step, j.state.Runs)[:32]
}

func (j *job) Record(*driver.Plan) (driver.Record, error) {
	return driver.Record{
		Deployment: j.deployment(), Home: driver.InService, Handle: json.RawMessage(jsonval.Text(handle{j.token()})),
	}, nil
}
