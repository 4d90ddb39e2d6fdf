package now

import "strings"

// choices are the display values of a column, by its stored values.
type choices map[string]string

var (
	taskStates = choices{"1": "Open", "2": "Work in Progress", "3": "Closed Complete", "4": "Closed Incomplete"}
	approvals  = choices{"requested": "Requested", "approved": "Approved", "rejected": "Rejected"}

	ciChoices = map[string]choices{
		"install_status": {
			"1": "Installed", "2": "On Order", "3": "In Maintenance", "4": "Pending Install", "5": "Pending Repair",
			"6": "In Stock", "7": "Retired", "8": "Stolen", "100": "Absent",
		},
		"operational_status": {
			"1": "Operational", "2": "Non-Operational", "3": "Repair in Progress", "4": "DR Standby", "5": "Ready",
			"6": "Retired", "7": "Pipeline", "8": "Catalog",
		},
	}
	taskChoices = map[string]choices{
		"state": taskStates, "approval": approvals,
		"request_state": {
			"requested": "Pending Approval", "in_process": "Approved", "closed_complete": "Closed Complete",
			"closed_incomplete": "Closed Incomplete", "closed_rejected": "Closed Rejected",
			"closed_cancelled": "Closed Cancelled",
		},
	}
)

// choicesOf is nil for a column that holds no choice.
func (t *table) choicesOf(column string) choices {
	if t.name == requestTable || t.name == requestItemTable {
		return taskChoices[column]
	}
	return ciChoices[column]
}

// choiceOf gives the stored value that has this display value. Any other text stays as it is.
func choiceOf(all choices, text string) string {
	for value, label := range all {
		if strings.EqualFold(label, text) {
			return value
		}
	}
	return text
}
