package driver

import "path"

// Schema is what cmpd needs to know of a template to make its form, check an order and give it credentials.
type Schema struct {
	// Variables are its inputs, in the author's order.
	Variables []*Variable
	// Providers holds the source address of each provider that it uses, by type, such as aws. A CredentialMapping
	// that names one of those types serves the template.
	Providers map[string]string
	// Downloads is set if a part of it has to be fetched, and Opaque if that part may use providers that aren't listed.
	Downloads, Opaque bool
	// NeedsBucket says why it runs only in an account that has an artifact bucket. It is empty if any will do.
	NeedsBucket string
	// Incomplete says what the source lacks that a run would need. The form does without it. It is empty if nothing.
	Incomplete string
	// Outputs names those that it declares. A state may lack one that is null.
	Outputs []string
	// MayHave, if set, reports whether an address may be that of a resource of the template, or of a group of them.
	MayHave func(address string) bool
	Rules
	ProviderBlocks

	byName map[string]*Variable
}

// NewSchema makes the schema of a template that has no provider blocks.
func NewSchema(variables []*Variable, providers map[string]string, rules Rules) *Schema {
	byName := make(map[string]*Variable, len(variables))
	for _, variable := range variables {
		byName[variable.Name] = variable
	}
	return &Schema{
		Variables: variables, Providers: providers, Rules: rules, ProviderBlocks: noProviderBlocks{}, byName: byName,
	}
}

// Try runs the rules once with the defaults, which shows what they cost.
func (s *Schema) Try() {
	s.Validate(nil)
	for _, variable := range s.Variables {
		s.Choices(variable.Name)
	}
}

// Variable gives a variable by name, or nil.
func (s *Schema) Variable(name string) *Variable { return s.byName[name] }

// Declares reports whether the template has the variable, and whether it may be left out.
func (s *Schema) Declares(name string) (declared, hasDefault bool) {
	variable := s.byName[name]
	return variable != nil, variable != nil && variable.HasDefault
}

// UsesProvider reports whether the template uses a provider, which is given by its type or source address.
func (s *Schema) UsesProvider(provider string) bool { return s.Providers[path.Base(provider)] != "" }

// IsOpaque reports whether it may use providers that can't be told without a download.
func (s *Schema) IsOpaque() bool { return s.Opaque }

// Variable is one input of a template.
type Variable struct {
	Name, Description string
	// Label and Group are the author's name for it in a form, and the heading that it stands under. Both may be empty.
	Label, Group string
	Type         *Type
	// Default is what the variable is when it is left out.
	Default    any
	HasDefault bool
	Sensitive  bool
	// Nullable is set if its value can be null. Without it, a null is refused, unless NullIsDefault is set.
	Nullable, NullIsDefault bool
	// Separator is set for a list that may also be given as one text, with this between its items.
	Separator string
	// Bounds are for the form to show. The schema's Rules hold a value to them.
	Bounds Bounds
	// Pool is nil unless the template says where the variable's choices come from.
	Pool *Pool
	// CheckWhole, if set, is asked about a value whose parts all fit the type.
	CheckWhole func(value any) error
}

// Bounds limit a text or a number, or each item of a list, as JSON Schema writes it. Each may be unset.
type Bounds struct {
	MinLength *int     `json:"minLength,omitempty"`
	MaxLength *int     `json:"maxLength,omitempty"`
	Minimum   *float64 `json:"minimum,omitempty"`
	Maximum   *float64 `json:"maximum,omitempty"`
	Pattern   string   `json:"pattern,omitempty"`
}

// Pool names the ResourcePool that a variable's choices come from. Where a server lacks it, the variable is free text.
type Pool struct {
	Name string
	// Column is that of the CI which a choice gives. Empty, it is the pool's own.
	Column string
	// Filter names the variable that each of the pool's filters takes its value from.
	Filter map[string]string
}

// Rules are what a template's author demands of its values.
type Rules interface {
	// Validate runs them on values that have passed Variable.Check. A variable that is missing from the values has
	// its default. A rule that it can't evaluate exactly as the engine would is left to the engine, and never broken.
	Validate(values map[string]any) []BrokenRule
	// Choices lists the only values that they allow for a variable, or for a list's items;
	// nil if there is no such list.
	Choices(variable string) []any
}

// BrokenRule is a rule that does not hold.
type BrokenRule struct {
	Variable string
	// Message may quote the value, unless that is sensitive.
	Message string
}

// UnknownValue stands, among the values for Rules.Validate, for one that is not known yet or is wrong already.
// A seal.Handle counts as unknown too.
type UnknownValue struct{}

// ProviderBlocks says how a template configures its providers. A configuration is named TYPE or TYPE.ALIAS.
type ProviderBlocks interface {
	// Configurations lists those that the template itself has a block for.
	Configurations() []string
	// BlockName gives the template's own name for a configuration; empty if it has no block for it.
	BlockName(configuration string) string
	// Feeding lists the variables that feed an argument of a provider's configurations, by their alias.
	// That of the main one is empty.
	Feeding(provider, argument string) map[string][]string
	// Arguments gives each use of a provider's argument, with its value where the given variables settle that.
	Arguments(provider, argument string, values map[string]any) []Argument
}

// Argument is the value of an argument in a provider block or a resource.
type Argument struct {
	Configuration string
	InResource    bool
	// Value is set if it is Known.
	Known bool
	Value string
	// Variables are those that it depends on.
	Variables []string
}

type noProviderBlocks struct{}

func (noProviderBlocks) Configurations() []string                            { return nil }
func (noProviderBlocks) BlockName(string) string                             { return "" }
func (noProviderBlocks) Feeding(string, string) map[string][]string          { return nil }
func (noProviderBlocks) Arguments(string, string, map[string]any) []Argument { return nil }
