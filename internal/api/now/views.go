package now

import (
	"context"
	"crypto/sha256"
	"encoding/hex"

	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/users"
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

// AddViews adds the read-only tables that clients expect: the catalog's items, the orders, and the users,
// whom they read to test a sign-in.
func AddViews(cis *cmdb.Service, db postgres.DB, items *catalog.Service, people *users.Service) {
	for _, table := range []string{itemTable, shopItemTable} {
		cis.AddView(table, func(ctx context.Context, caller auth.Caller) ([]cmdb.Record, error) {
			all, err := items.Visible(ctx, db, caller)
			records := make([]cmdb.Record, len(all))
			for i, item := range all {
				records[i] = cmdb.Record{
					"sys_id": sysID(itemTable, item.Name), "sys_class_name": table, "name": item.Name,
					"title": item.Title, "short_description": item.Description, "active": true,
				}
			}
			return records, err
		})
	}
	addRequestTables(cis)
	cis.AddView(userTable, func(ctx context.Context, caller auth.Caller) (records []cmdb.Record, err error) {
		all, err := people.Users.List(ctx, db)
		for _, user := range all {
			if user.Name == caller.Name || caller.Can(auth.SeeAll) {
				records = append(records, cmdb.Record{
					"sys_id": sysID(userTable, user.Name), "sys_class_name": userTable,
					"user_name": user.Name, "name": user.Name,
					"email": user.Email, "active": !user.Disabled,
				})
			}
		}
		return records, err
	})
}
