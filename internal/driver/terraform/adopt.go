package terraform

import (
	"context"
	"encoding/json"
	"fmt"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/tfspec"
	"cmpd/internal/driver/terraform/tfwrite"
)

// Outline gives the file with the providers.
func (Driver) Outline(adoption driver.Adoption) (driver.Files, error) {
	text, err := tfwrite.Outline(adoption, nil)
	return driver.Files{tfwrite.ProvidersFile: text}, err
}

// Adopt is one run, in which the engine plans several times.
func (d Driver) Adopt(
	ctx context.Context, request driver.Request, adoption driver.Adoption, observer driver.Observer,
) (*driver.Adopted, error) {
	prepared, err := d.Prepare(ctx, request)
	if err != nil {
		return nil, err
	}
	j := prepared.(*job) // the request's place is no service
	j.adoption = &adoption
	result, plan, err := j.plan(ctx, tfspec.Adopt, observer)
	if err != nil {
		return nil, err
	}
	var written tfspec.Adopted
	if err := json.Unmarshal(result.Value, &written); err != nil {
		return nil, fmt.Errorf("reading the template that was written: %w", err)
	}
	return &driver.Adopted{
		Files: written.Files, Addresses: written.Addresses, State: result.Artifacts[tfspec.AdoptedState], Plan: plan,
	}, nil
}

// knownSecrets gives the texts that the request's redactor knows.
func knownSecrets(request driver.Request) (texts []string) {
	for _, secret := range request.Redactor.Known() {
		if text, isText := secret.(string); isText {
			texts = append(texts, text)
		}
	}
	return texts
}
