package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"cmpd/internal/driver/terraform"
	"cmpd/internal/platform/fault"
)

func inWords[Name ~string](name Name) string { return strings.ReplaceAll(string(name), "_", " ") }

// progress is where people read. With -o, standard output holds the result alone.
func (m *migration) progress() io.Writer {
	return follower{console: m.console, output: m.output}.progress()
}

func (m *migration) sayWhatWasFound(checkout *terraform.Checkout) {
	lines := []string{
		fmt.Sprintf("Root modules: %d", len(checkout.Roots)),
		fmt.Sprintf("Config provider: %s, %s", m.source.name, &m.source),
	}
	if len(checkout.Modules) > 0 {
		lines = append(lines, "Left out as modules: "+fault.Some(checkout.Modules, 12))
	}
	if len(checkout.Examples) > 0 {
		lines = append(lines, "Left out as examples: "+fault.Some(checkout.Examples, 12))
	}
	fmt.Fprintln(m.progress(), printable(strings.Join(lines, "\n")))
}

// report prints how each state stands, and gives the command's error.
func (m *migration) report(arrivals []*arrival) (err error) {
	if m.output != "" {
		err = m.output.print(m.console.Out, listOf(arrivals))
	} else {
		err = m.printTable(arrivals)
	}
	if err != nil {
		return err
	}
	named := map[arrivalStatus][]string{}
	for _, a := range arrivals {
		named[a.Status] = append(named[a.Status], a.name())
	}
	var counts []string
	for _, status := range []arrivalStatus{isReady, isClean, wouldChange, awaitsApprover, isSkipped, hasFailed} {
		if count := len(named[status]); count > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", count, inWords(status)))
		}
	}
	ending := "Nothing was applied."
	if m.dryRun {
		ending = "This was a dry run, and changed nothing."
	}
	fmt.Fprintf(m.progress(), "\n%s. %s\n", strings.Join(counts, ", "), ending)
	switch {
	case named[hasFailed] != nil:
		return fmt.Errorf("this did not work for: %s", fault.Some(named[hasFailed], 10))
	case named[awaitsApprover] != nil:
		return awaitsPerson{errors.New("its imports await approval: cmpd get orders --status awaiting_approval")}
	}
	return nil
}

func (a *arrival) name() string { return cmp.Or(a.Stack, a.Folder) }

func (m *migration) printTable(arrivals []*arrival) error {
	columns := []string{"stack", "folder", "workspace", "resources", "action", "status", "changes", "order"}
	if m.dryRun {
		columns = []string{"stack", "folder", "workspace", "state", "resources", "values", "after", "action", "status"}
	}
	var rows [][]string
	var details []string
	for _, a := range arrivals {
		cells := map[string]string{
			"stack": a.Stack, "folder": a.Folder, "workspace": a.Workspace, "state": a.State,
			"resources": strconv.Itoa(a.Resources), "values": strings.Join(a.Values, ", "),
			"after": fault.Some(a.After, 3), "action": inWords(a.Action), "status": inWords(a.Status),
			"changes": a.Changes, "order": strings.TrimPrefix(strconv.FormatInt(a.Order, 10), "0"),
		}
		row := make([]string, len(columns))
		for i, column := range columns {
			row[i] = cell(cells[column])
		}
		rows, details = append(rows, row), append(details, a.details()...)
	}
	fmt.Fprintln(m.console.Out)
	err := printRows(m.console.Out, columns, rows)
	if details != nil {
		fmt.Fprintln(m.console.Out, "\n"+printable(strings.Join(details, "\n")))
	}
	return err
}

// details are the lines below the table.
func (a *arrival) details() (lines []string) {
	if a.Error != "" {
		lines = append(lines, a.name()+" failed: "+strings.ReplaceAll(strings.TrimSpace(a.Error), "\n", "\n  "))
	}
	if a.Status == wouldChange {
		lines = append(lines, fmt.Sprintf("%s would change. To see how: cmpd logs %d --follow", a.Stack, a.Order))
	}
	for _, note := range a.Notes {
		lines = append(lines, a.name()+": "+note)
	}
	return lines
}
