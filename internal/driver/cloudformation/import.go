package cloudformation

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"

	"cmpd/internal/driver"
	"cmpd/internal/driver/cloudformation/cfntemplate"
	"cmpd/internal/format/jsonval"
)

// Find reads a stack that cmpd did not make. AWS doesn't give back a NoEcho value, so the state takes the request's
// word for it, and the import's change set then shows whether that was right.
func (d Driver) Find(ctx context.Context, request driver.Request, name string) ([]byte, error) {
	s, err := d.open(request)
	if err != nil {
		return nil, err
	}
	found, err := s.describe(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return nil, fmt.Errorf("this account has no CloudFormation stack named %s in %s", name, s.route.Region)
	case found.ParentId != nil:
		return nil, fmt.Errorf("%s is a nested stack: import %s, which holds it", name, aws.ToString(found.RootId))
	case !isSound(found.StackStatus):
		return nil, fmt.Errorf("the stack %s is %s, and only one whose last operation is complete can be imported",
			name, found.StackStatus)
	}
	bundle, err := load(ctx, request.Template)
	if err != nil {
		return nil, err
	}
	given, err := parameterTexts(bundle.Template, request.Variables)
	if err != nil {
		return nil, err
	}
	resolved, err := s.read(ctx, found, reading{secrets: given, lookUp: true})
	if err != nil {
		return nil, err
	}
	s.warnOfOtherValues(bundle.Template, given, resolved.stack.parameters)
	s.state = state{
		Format: stateFormat, Serial: s.state.Serial + 1, Runs: s.state.Runs, Resources: settled(resolved, nil),
	}
	s.copyFrom(resolved)
	return jsonval.Marshal(s.state)
}

func (s *session) warnOfOtherValues(template *cfntemplate.Template, given, actual map[string]string) {
	for _, p := range template.Parameters {
		if value, has := actual[p.Name]; has && !p.NoEcho && differsForCertain(p.Ref(value), p.Ref(given[p.Name])) {
			s.warn("in AWS the parameter %s is %q, and this order gives %q", p.Name, value, given[p.Name])
		}
	}
}
