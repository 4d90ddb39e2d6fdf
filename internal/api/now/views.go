package now

import (
	"context"
	"crypto/sha256"
	"encoding/hex"

	"cmpd/internal/auth"
	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/postgres"
)

// sysID gives an id to what has only a name. It is the same on every server, and after every change.
func sysID(table, name string) string {
	sum := sha256.Sum256([]byte(table + " " + name))
	return hex.EncodeToString(sum[:16])
}

const (
	itemTable = "sn_cmp_bp_cat_item"
	userTable = "sys_user"
)

// AddViews adds the read-only tables that clients expect: the catalog's items, and the users, whom they read to test a sign-in.
func AddViews(cis *cmdb.Service, db postgres.DB, items *catalog.Service) {
	cis.AddView(itemTable, func(ctx context.Context) ([]cmdb.Record, error) {
		all, err := items.Items.List(ctx, db)
		records := make([]cmdb.Record, len(all))
		for i, item := range all {
			records[i] = cmdb.Record{
				"sys_id": sysID(itemTable, item.Name), "sys_class_name": itemTable, "name": item.Name,
				"title": item.Title, "short_description": item.Description, "active": true,
			}
		}
		return records, err
	})
	cis.AddView(userTable, func(context.Context) ([]cmdb.Record, error) {
		return []cmdb.Record{{
			"sys_id": sysID(userTable, auth.FirstUser), "sys_class_name": userTable, "user_name": auth.FirstUser, "name": auth.FirstUser, "active": true,
		}}, nil
	})
}
