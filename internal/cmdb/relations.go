package cmdb

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

// The tables of relations and of their types, by ServiceNow's names.
const (
	RelationTable     = "cmdb_rel_ci"
	RelationTypeTable = "cmdb_rel_type"
)

const (
	runsOn        = "Runs on::Runs"
	exchangesData = "Exchanges data with::Exchanges data with"
)

// usualRelationTypes can be chosen before any relation has them.
var usualRelationTypes = []string{
	HostedOn, Contains, ProvisionedFrom, DependsOn, Members, runsOn, exchangesData,
	"Connects to::Connected by", "Cools::Cooled By", "Manages::Managed by", "Owns::Owned by", "Powers::Powered by",
	"Sends data to::Receives data from", "Uses::Used by", "Virtualized by::Virtualizes",
}

// wellKnownTypeIDs are the same in every ServiceNow instance, so scripts have them as constants.
var wellKnownTypeIDs = map[string]string{
	DependsOn:     "1a9cb166f1571100a92eb60da2bce5c5",
	HostedOn:      "5f985e0ec0a8010e00a9714f2a172815",
	Contains:      "55c95bf6c0a8010e0118ec7056ebc54d",
	Members:       "55c913d3c0a8010e012d1563182d6050",
	runsOn:        "60bc4e22c0a8010e01f074cbe6bd73c3",
	exchangesData: "607ad1b2c0a8010e01941856b365af90",
}

func isWellKnownType(id string) bool {
	return slices.Contains(slices.Collect(maps.Values(wellKnownTypeIDs)), id)
}

func relationTables() map[string]*Table {
	text, ci := Column{Type: String}, Column{Type: Reference, Class: RootClass}
	return map[string]*Table{
		RelationTable: {
			rowsOfCIs: relationRows, page: relationPage, Order: `parent, "type.name", child`,
			Columns: map[string]Column{
				"sys_id": text, "sys_class_name": text, "parent": ci, "child": ci,
				"type": {Type: Reference, Class: RelationTypeTable}, "type.name": text, "type.sys_name": text,
				"type.parent_descriptor": text, "type.child_descriptor": text,
			},
		},
		RelationTypeTable: {rowsOfCIs: relationTypeRows, Order: "name", Columns: map[string]Column{
			"sys_id": text, "sys_class_name": text, "name": text, "sys_name": text,
			"parent_descriptor": text, "child_descriptor": text,
		}},
	}
}

// Unrelate removes a relation that a person or another tool has added. One that cmpd derives would come back.
func (s *Service) Unrelate(ctx context.Context, caller auth.Caller, r Relation) error {
	if err := caller.RequireTo(auth.OperateAll, "delete a relation"); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		deleted, err := deleteRelation(ctx, tx, r)
		if err != nil {
			return err
		}
		if !deleted {
			return fault.New(fault.Conflict,
				"this relation follows from a resource or from a CI's reference, and ends when that changes")
		}
		return audit.Record(ctx, tx, caller, "unrelate", r.describe())
	})
}

// auditRelations records the relations that a payload has added, which are in no CI's history.
func auditRelations(ctx context.Context, tx pgx.Tx, caller auth.Caller, payload Payload, out Outcomes) error {
	var added []Relation
	for i, r := range payload.Relations {
		if out.Relations[i].Operation == Insert {
			added = append(added, Relation{Type: r.Type, Parent: out.Items[r.Parent].ID, Child: out.Items[r.Child].ID})
		}
	}
	if len(added) == 0 {
		return nil
	}
	target := added[0].describe()
	if len(added) > 1 {
		target += fmt.Sprintf(", and %d more", len(added)-1)
	}
	return audit.Record(ctx, tx, caller, "relate", target)
}

func (r Relation) describe() string {
	return fmt.Sprintf("CI %s, %s, CI %s", r.Parent, r.Type, r.Child)
}
