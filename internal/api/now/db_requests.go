package now

import (
	"fmt"

	"cmpd/internal/cmdb"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

// An order is a requested item. The orders of one checkout are a request, and any other order is a request by itself.
const (
	requestTable     = "sc_request"
	requestItemTable = "sc_req_item"
)

// sysIDOf is sysID in SQL.
func sysIDOf(table, name string) string {
	return fmt.Sprintf(`left(encode(sha256(convert_to('%s ' || %s, 'UTF8')), 'hex'), 32)`, table, name)
}

func numberOf(prefix, number string) string {
	return fmt.Sprintf(`'%s' || lpad(%s::text, greatest(7, length(%[2]s::text)), '0')`, prefix, number)
}

func timeOf(column string) string {
	return `to_char(` + column + ` AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS')`
}

// requestItemRows selects the orders that the caller may see, but for previews and drift checks.
func requestItemRows(filter *postgres.Filter, caller auth.Caller) string {
	const requestedFor, item = `coalesce(nullif(o.on_behalf_of, ''), o.requester)`,
		`coalesce(nullif(o.to_item, ''), s.item)`
	stages, states := map[orders.Status]string{}, map[orders.Status]string{}
	for status, p := range progress {
		stages[status], states[status] = p.stage, choiceOf(taskStates, p.state)
	}
	return `
		SELECT o.id AS sys_id, '` + requestItemTable + `' AS sys_class_name,
			` + numberOf("RITM", "o.number") + ` AS number,
			first.id AS request, ` + numberOf("REQ", "first.number") + ` AS "request.number",
			` + sysIDOf(itemTable, item) + ` AS cat_item, ` + item + ` AS "cat_item.name",
			` + sysIDOf(userTable, "o.requester") + ` AS opened_by,
			o.requester AS "opened_by.name", o.requester AS "opened_by.user_name",
			` + sysIDOf(userTable, requestedFor) + ` AS requested_for,
			` + requestedFor + ` AS "requested_for.name", ` + requestedFor + ` AS "requested_for.user_name",
			` + filter.Arg(jsonval.Text(stages)) + `::text::jsonb ->> o.status AS stage,
			` + filter.Arg(jsonval.Text(states)) + `::text::jsonb ->> o.status AS state,
			CASE o.status WHEN 'awaiting_approval' THEN 'requested' WHEN 'rejected' THEN 'rejected'
				ELSE 'approved' END AS approval,
			(o.finished_at IS NULL)::text AS active, '1' AS quantity, o.error AS close_notes,
			o.operation || ' ' || s.name AS short_description, s.name AS u_stack, o.status AS u_status,
			` + timeOf("o.created_at") + ` AS opened_at, ` + timeOf("o.finished_at") + ` AS closed_at,
			` + timeOf("o.created_at") + ` AS sys_created_on,
			` + timeOf("greatest(o.created_at, o.started_at, o.finished_at)") + ` AS sys_updated_on
		FROM orders o JOIN stacks s ON s.id = o.stack_id LEFT JOIN checkout_orders c ON c.order_id = o.id
			JOIN orders first ON first.id = coalesce(c.first_order_id, o.id)
		WHERE NOT o.read_only AND ` + orders.Visible(filter, caller)
}

// requestRows sums up the requested items. A request is open while any of them is, and complete only if all are.
func requestRows(filter *postgres.Filter, caller auth.Caller) string {
	return `
		SELECT request AS sys_id, '` + requestTable + `' AS sys_class_name, "request.number" AS number,
			min(opened_by) AS opened_by,
			min("opened_by.name") AS "opened_by.name", min("opened_by.name") AS "opened_by.user_name",
			(array_agg(requested_for ORDER BY sys_id))[1] AS requested_for,
			(array_agg("requested_for.name" ORDER BY sys_id))[1] AS "requested_for.name",
			(array_agg("requested_for.name" ORDER BY sys_id))[1] AS "requested_for.user_name",
			CASE WHEN bool_and(state = '1') THEN '1' WHEN bool_or(state IN ('1', '2')) THEN '2'
				ELSE max(state) END AS state,
			CASE WHEN bool_or(approval = 'requested') THEN 'requested'
				WHEN bool_or(state IN ('1', '2')) THEN 'in_process'
				WHEN bool_and(state = '3') THEN 'closed_complete'
				WHEN bool_and(u_status = 'rejected') THEN 'closed_rejected'
				WHEN bool_and(u_status = 'cancelled') THEN 'closed_cancelled'
				ELSE 'closed_incomplete' END AS request_state,
			CASE WHEN bool_or(approval = 'requested') THEN 'requested'
				WHEN bool_and(approval = 'rejected') THEN 'rejected' ELSE 'approved' END AS approval,
			bool_or(active::boolean)::text AS active,
			string_agg(short_description, ', ' ORDER BY sys_id) AS short_description,
			min(opened_at) AS opened_at, CASE WHEN NOT bool_or(active::boolean) THEN max(closed_at) END AS closed_at,
			min(sys_created_on) AS sys_created_on, max(sys_updated_on) AS sys_updated_on
		FROM (` + requestItemRows(filter, caller) + `) items GROUP BY request, "request.number"`
}

// taskColumns gives the columns that both tables have, and some further ones of text.
func taskColumns(texts ...string) map[string]cmdb.Column {
	user, at := cmdb.Column{Type: cmdb.Reference, Class: userTable}, cmdb.Column{Type: cmdb.DateTime}
	columns := map[string]cmdb.Column{
		"opened_by": user, "requested_for": user, "state": {Type: cmdb.Integer}, "active": {Type: cmdb.Boolean},
		"opened_at": at, "closed_at": at, "sys_created_on": at, "sys_updated_on": at,
	}
	for _, name := range append(texts, "sys_id", "sys_class_name", "number", "approval", "short_description",
		"opened_by.name", "opened_by.user_name", "requested_for.name", "requested_for.user_name") {
		columns[name] = cmdb.Column{Type: cmdb.String}
	}
	return columns
}

func addRequestTables(cis *cmdb.Service) {
	columns := taskColumns("request.number", "cat_item.name", "stage", "quantity", "close_notes", "u_stack", "u_status")
	columns["request"] = cmdb.Column{Type: cmdb.Reference, Class: requestTable}
	columns["cat_item"] = cmdb.Column{Type: cmdb.Reference, Class: shopItemTable}
	cis.AddTable(requestItemTable, &cmdb.Table{Columns: columns, Order: "sys_id", Rows: requestItemRows})
	cis.AddTable(requestTable, &cmdb.Table{Columns: taskColumns("request_state"), Order: "sys_id", Rows: requestRows})
}
