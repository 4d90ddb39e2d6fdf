package designer

import (
	"context"

	"github.com/a-h/templ"

	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/processors"
	"cmpd/web/ui"
)

// scriptType is what the editor says of a type of script, and the source that a new one starts with.
type scriptType struct {
	name                    processors.ScriptType
	label, purpose, starter string
}

var scriptTypes = []scriptType{
	{processors.ResponseProcessor, "Response processor", "It turns a step's response into CIs.",
		`function processResponse(response, cloudServiceAccountId, ldc, correlationId, step, ` +
			`requestorContext, stackId) {
  // After a destroy, terraform has "state.before" and "state.after" instead.
  var state = JSON.parse(JSON.parse(response).terraform.state);
  var entries = new sn_cmp_terraform.TerraformResponseProcessor()
    .processResponse(state, cloudServiceAccountId, ldc);
  return JSON.stringify(entries);
}
`},
	{processors.StepScript, "Step", "A block runs it as a step, and later steps read what it returns.",
		`function execute(parameters) {
  return { name: String(parameters.name).toLowerCase() };
}
`},
	{processors.Include, "Include", "It defines a class that scripts and expressions call, and is named after it.",
		`var Names = Class.create();
Names.prototype = {
  short: function (name) {
    return String(name).slice(0, 15);
  },
};
`},
	{processors.CloudScript, "Cloud script", "An expression reads what it returns, as ${CloudScript.scripts.NAME}.",
		`function evaluateTemplate() {
  return "apply";
}
`},
}

func (p pages) script(ctx context.Context, r *ui.Request) (templ.Component, error) {
	s, err := p.subject(ctx, r, scriptKind, &processors.Script{
		Type: scriptTypes[0].name, Source: scriptTypes[0].starter,
	})
	if err != nil {
		return nil, err
	}
	accounts, err := defs.All[*creds.Account](ctx, p.Defs, r.Caller, "ServiceAccount")
	return scriptPage(s, s.Definition.(*processors.Script), accounts), err
}
