package tfquery

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
)

// message is one line of the output. It is not tfjson's, which would round large integers.
type message struct {
	Type  string `json:"type"`
	Found struct {
		Address string         `json:"address"`
		Object  map[string]any `json:"resource_object"`
	} `json:"list_resource_found"`
	Complete struct {
		Address string `json:"address"`
		Total   int    `json:"total"`
	} `json:"list_complete"`
	Diagnostic diagnostic `json:"diagnostic"`
}

type diagnostic struct {
	tfjson.Diagnostic
	Address string `json:"address"`
}

// Output is what one start of the engine has printed.
type Output struct {
	// Began is false if the engine has refused the files, or could not set up the provider.
	Began bool

	resources map[string][]driver.ListedResource
	// ended holds, for each type, the parents within which its list has come to its end. With none, that is "".
	ended map[string]map[string]bool
	// complaints holds the first of each list, and general the first error that is of no list.
	complaints map[string]string
	general    string
	// text is the end of what was no message, such as a crash.
	text []string
}

// Read takes each secret out as it goes. The engine prints those in clear.
func Read(printed []byte, sensitive tfstate.Sensitive) *Output {
	o := &Output{
		resources: map[string][]driver.ListedResource{}, ended: map[string]map[string]bool{},
		complaints: map[string]string{},
	}
	for line := range bytes.Lines(printed) {
		var m message
		switch isJSON := bytes.HasPrefix(line, []byte("{")); {
		case !isJSON:
			o.text = append(o.text[max(0, len(o.text)-9):], strings.TrimSpace(string(line)))
		case jsonval.Unmarshal(line, &m) != nil:
			// It is not quoted, since it may be the start of a resource.
			o.general = cmp.Or(o.general, "a line of the engine's output can't be read")
		default:
			o.take(m, sensitive)
		}
	}
	return o
}

func (o *Output) take(m message, sensitive tfstate.Sensitive) {
	switch m.Type {
	case "list_start":
		o.Began = true
	case "list_resource_found":
		resourceType, parent := parseAddress(m.Found.Address)
		if m.Found.Object == nil {
			o.complain(resourceType, "the provider has listed a resource without its attributes")
			return
		}
		o.resources[resourceType] = append(o.resources[resourceType],
			driver.ListedResource{Attributes: sensitive.Mask(resourceType, m.Found.Object), Parent: parent})
	case "list_complete":
		resourceType, parent := parseAddress(m.Complete.Address)
		if o.ended[resourceType] == nil {
			o.ended[resourceType] = map[string]bool{}
		}
		o.ended[resourceType][parent] = true
		if m.Complete.Total >= Limit {
			o.complain(resourceType, fmt.Sprintf("the list was cut at %d resources", Limit))
		}
	case "diagnostic":
		o.takeDiagnostic(m.Diagnostic)
	}
}

// takeDiagnostic counts a warning only if it comes from the making of a list. It may say that something was skipped.
func (o *Output) takeDiagnostic(d diagnostic) {
	text := strings.TrimSuffix(d.Summary+": "+strings.TrimSpace(d.Detail), ": ")
	resourceType, _ := parseAddress(d.Address)
	isError := d.Severity == tfjson.DiagnosticSeverityError
	switch {
	case resourceType != "":
		o.complain(resourceType, text)
	case isError && d.Range != nil && strings.HasSuffix(d.Range.Filename, fileSuffix):
		o.complain(strings.TrimSuffix(path.Base(d.Range.Filename), fileSuffix), text)
	case isError:
		o.general = cmp.Or(o.general, text)
	}
}

func (o *Output) complain(resourceType, text string) {
	o.complaints[resourceType] = cmp.Or(o.complaints[resourceType], text)
}

// parseAddress reads list.TYPE.all, or list.TYPE.all["PARENT"]. Any other gives no type.
func parseAddress(address string) (resourceType, parent string) {
	rest, isList := strings.CutPrefix(address, "list.")
	if !isList {
		return "", ""
	}
	resourceType, rest, _ = strings.Cut(rest, ".")
	if _, key, hasKey := strings.Cut(rest, "["); hasKey {
		parent, _ = strconv.Unquote(strings.TrimSuffix(key, "]"))
	}
	return resourceType, strings.NewReplacer("$${", "${", "%%{", "%{").Replace(parent)
}

// Blames reports whether the engine has complained of a list, or of one that it is within.
func (o *Output) Blames(list driver.QueryList, all []driver.QueryList) bool {
	return o.complaints[list.Type] != "" || list.Within != "" && o.Blames(find(all, list.Within), all)
}

// Outcome gives that of one of the lists. Exit is the engine's error, if any.
func (o *Output) Outcome(list driver.QueryList, all []driver.QueryList, exit error) driver.Listed {
	return driver.Listed{Resources: o.resources[list.Type], Failure: o.failure(list, all, exit)}
}

func (o *Output) failure(list driver.QueryList, all []driver.QueryList, exit error) string {
	if complaint := cmp.Or(o.complaints[list.Type], o.general); complaint != "" {
		return complaint
	}
	ended := o.ended[list.Type][""]
	if list.Within != "" {
		if failure := o.failure(find(all, list.Within), all, exit); failure != "" {
			return fmt.Sprintf("it is listed within each %s, and that list has failed: %s", list.Within, failure)
		}
		ended = true
		for _, parent := range o.resources[list.Within] {
			ended = ended && o.ended[list.Type][jsonval.Text(parent.Attributes["id"])]
		}
	}
	switch {
	case ended:
		return ""
	case exit != nil:
		return strings.TrimSpace(fmt.Sprintf("the engine stopped before the list's end: %s\n%s",
			exit, strings.Join(o.text, "\n")))
	}
	return "the engine has not reported the list's end"
}
