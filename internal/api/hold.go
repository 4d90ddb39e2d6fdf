package api

import (
	"context"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/backup"
)

func (r *routes) holdRoutes() {
	handle(r, route{spec: "GET /hold", summary: "Say what waits for an admin's word after a restore"},
		func(ctx context.Context, caller auth.Caller, _ *struct{}) (*Reply[backup.Hold], error) {
			return reply(backup.ReadHold(ctx, r.DB, caller))
		})
	handle(r, route{spec: "POST /resume", summary: "Let go what a restore holds, and say what that was"},
		func(ctx context.Context, caller auth.Caller, _ *struct{}) (*Reply[backup.Hold], error) {
			return reply(backup.Resume(ctx, r.DB, caller))
		})
}
