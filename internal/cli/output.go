package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/manifest"
	"cmpd/internal/templates"
)

// format is the value of -o. Empty is for people.
type format string

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "json|yaml|csv" }

func (f *format) Set(name string) error {
	switch name {
	case "json", "yaml", "csv":
		*f = format(name)
	case "table":
		*f = ""
	default:
		return errors.New("it must be json, yaml, csv or table")
	}
	return nil
}

func (f *format) addFlag(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "print for a script, instead of for people")
}

// refuseCSV is for a command that changes something and prints one thing, to ask before the change.
func (f format) refuseCSV() error {
	if f == "csv" {
		return errNotAList
	}
	return nil
}

// print writes a value as JSON or YAML, or a list as CSV.
// Added are the fields that the list's items have gained since release 0.1, oldest first.
func (f format) print(out io.Writer, value any, added ...string) error {
	data, err := jsonval.Marshal(value)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	switch f {
	case "json":
		err = json.Indent(&text, append(data, '\n'), "", "  ")
	case "csv":
		err = writeCSV(&text, data, added)
	default:
		err = manifest.WriteYAML(&text, data)
	}
	if err != nil {
		return err
	}
	_, err = text.WriteTo(out)
	return err
}

var colorCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

// printable keeps a server's text from commanding the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, colorCode.ReplaceAllString(text, ""))
}

// cell fits a value on one line of a table.
func cell(value any) string {
	const widest = 100
	text := []rune(strings.Join(strings.Fields(printable(jsonval.Text(value))), " "))
	if len(text) > widest {
		text = append(text[:widest-1], '…')
	}
	if len(text) == 0 {
		return "-"
	}
	return string(text)
}

// headings are those of the columns that are not headed by their field's name.
var headings = strings.NewReplacer("event.type", "event", "event.stack", "stack")

// printTable shows the fields of each item that columns name.
func printTable(out io.Writer, columns []string, items []json.RawMessage) error {
	rows := make([][]string, len(items))
	for row, item := range items {
		value, err := jsonval.Decode(item)
		if err != nil {
			return err
		}
		var name templates.GitName
		_ = json.Unmarshal(item, &name) // an item of another kind has none
		cells := make([]string, len(columns))
		for i, column := range columns {
			switch {
			case column == "notes":
				cells[i] = cell(notes(value))
			case name.Commit != "" && (column == "version" || column == "template_version"):
				cells[i] = cell(name.Describe(""))
			default:
				cells[i] = cell(forDisplay(column, jsonval.At(value, column)))
			}
		}
		rows[row] = cells
	}
	return printRows(out, columns, rows)
}

// printRows aligns cells, which are printable already, under their columns' headings.
func printRows(out io.Writer, columns []string, rows [][]string) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.ToUpper(headings.Replace(strings.Join(columns, "\t"))))
	for _, cells := range rows {
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// notes names each flag of a stack, an order, a CI or a scan that is set.
func notes(value any) string {
	var set []string
	for _, flag := range []string{
		"preview", "speculative", "waiting", "behind", "drifted", "out_of_date", "unsettled", "awaited_order",
		"set_aside", "protected", "expiry_error",
	} {
		if text := jsonval.Text(jsonval.At(value, flag)); text != "" && text != "false" && text != "[]" {
			set = append(set, strings.ReplaceAll(flag, "_", " "))
		}
	}
	if jsonval.At(value, "unowned") == true {
		set = append(set, "unowned")
	}
	if failures, _ := jsonval.At(value, "failures").([]any); len(failures) > 0 {
		set = append(set, fmt.Sprint("failures: ", len(failures)))
	}
	return strings.Join(set, ", ")
}

var longDigest = regexp.MustCompile(`^(sha256:[0-9a-f]{12})[0-9a-f]{52}$`)

// forDisplay drops what people don't read: the end of a digest, parts of a second, and a list's brackets.
func forDisplay(column string, value any) any {
	if items, ok := value.([]any); ok {
		texts := make([]string, len(items))
		for i, item := range items {
			texts[i] = jsonval.Text(item)
		}
		return strings.Join(texts, ", ")
	}
	text := jsonval.Text(value)
	isTime := strings.HasSuffix("_"+column, "_at") ||
		slices.Contains([]string{"last_seen", "signs_from", "published_until"}, column)
	if at, err := time.Parse(time.RFC3339, text); err == nil && isTime {
		return at.Local().Format(time.DateTime)
	}
	return longDigest.ReplaceAllString(text, "$1")
}

// listOf gives items the shape that every list has with -o.
func listOf(items any) any {
	return struct {
		Items any `json:"items"`
	}{items}
}
