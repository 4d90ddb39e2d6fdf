package api

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"reflect"

	"cmpd/internal/api/gate"
	"cmpd/internal/hooks"
	"cmpd/internal/platform/auth"
)

// maxEventBody is the most that GitHub and GitLab send.
const maxEventBody = 25 << 20

// HookHeaders are what a webhook's sender says besides the body.
type HookHeaders struct {
	Signature      string `header:"X-Hub-Signature-256" doc:"sha256= and the body's HMAC under the webhook's secret, in hex."`
	Token          string `header:"X-Gitlab-Token" doc:"The webhook's secret, in place of a signature."`
	IdempotencyKey string `header:"Idempotency-Key" maxLength:"255" doc:"The same request under the same key gives the same order."`
	GitHubEvent    string `header:"X-GitHub-Event"`
	GitHubDelivery string `header:"X-GitHub-Delivery" maxLength:"255"`
	GitLabEvent    string `header:"X-Gitlab-Event"`
	GitLabDelivery string `header:"X-Gitlab-Event-UUID" maxLength:"255"`
	GiteaSignature string `header:"X-Gitea-Signature" doc:"The body's HMAC in hex, without sha256=."`
	GiteaEvent     string `header:"X-Gitea-Event"`
	GiteaDelivery  string `header:"X-Gitea-Delivery" maxLength:"255"`
}

func (r *routes) hookRoute() {
	handle(r, ordering("POST /hooks/{name}", "Act through a webhook, with its secret and no token",
		reflect.TypeFor[hooks.Request]()),
		func(ctx context.Context, stranger auth.Caller, in *struct {
			Named
			HookHeaders
			Waiting
			Payload
		},
		) (_ *orderReply, err error) {
			d := hooks.Delivery{
				Hook: in.Name, Source: stranger.Source, Signature: in.Signature, Token: in.Token,
				ID:          cmp.Or(in.IdempotencyKey, in.GitHubDelivery, in.GitLabDelivery, in.GiteaDelivery),
				GitHubEvent: cmp.Or(in.GitHubEvent, in.GiteaEvent), GitLabEvent: in.GitLabEvent,
			}
			if d.Signature == "" && in.GiteaSignature != "" {
				d.Signature = "sha256=" + in.GiteaSignature
			}
			limit := int64(maxOrderBody)
			if d.IsEvent() {
				limit = maxEventBody
			}
			if d.Wait, err = in.duration(); err != nil {
				return nil, err
			} else if d.Body, err = in.bytes(limit); err != nil {
				return nil, err
			}
			d.Decode = func(into *hooks.Request) error {
				return (&Payload{reader: bytes.NewReader(d.Body)}).decode(limit, into)
			}
			d.Verified = func(caller auth.Caller) { gate.Identify(ctx, caller) }
			outcome, err := r.Hooks.Receive(ctx, d)
			return hookReply(outcome), err
		})
	r.api.OpenAPI().Paths[Prefix+"/hooks/{name}"].Post.Security = []map[string][]string{{}}
}

func hookReply(outcome hooks.Outcome) *orderReply {
	out := &orderReply{Status: http.StatusOK, Body: map[string]string{"message": outcome.Message}}
	if outcome.Accepted {
		out.Status = http.StatusAccepted
	}
	switch {
	case outcome.Order != nil:
		out.Location, out.Body = Prefix+"/orders/"+outcome.Order.ID, outcome.Order
	case outcome.Environment != nil:
		out.Location, out.Body = Prefix+"/environments/"+outcome.Environment.ID, outcome.Environment
	case outcome.Stack != nil:
		out.Body = outcome.Stack
	}
	return out
}
