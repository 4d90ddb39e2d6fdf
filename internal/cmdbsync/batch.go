package cmdbsync

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"cmpd/internal/cmdb"
	"cmpd/internal/platform/postgres"
)

const (
	// relationsPerCI, times the batch size, is how many new relations go in one request.
	relationsPerCI = 5
	// patience is how often a 500 is taken for an outage, before the payload is suspected.
	patience = 3
)

// batch sends some due CIs, which are either all live or all retired.
type batch struct {
	ledger
	sync       *Sync
	schema     cmdb.Schema
	client     *client
	isRetiring bool
	// failures counts the sync's failures in a row.
	failures int
	// entries has the due CIs and all that they lead to, by id.
	entries map[string]*entry
	// settled has the relations that the instance has taken or refused in this batch.
	settled map[cmdb.Relation]bool
}

func (b *batch) run(ctx context.Context, due []dueCI) error {
	b.isRetiring, b.settled = !due[0].IsLive, map[cmdb.Relation]bool{}
	var ids []string
	for _, ci := range due {
		if ci.IsLive == due[0].IsLive {
			ids = append(ids, ci.ID)
		}
	}
	if err := b.load(ctx, ids); err != nil {
		return err
	}
	tasks := make([]task, len(ids))
	for i, id := range ids {
		b.entries[id].isDue, tasks[i].entry = true, b.entries[id]
	}
	if err := b.sendWithRelations(ctx, ids, tasks); err != nil {
		return err
	}
	if err := b.removeRelations(ctx, ids); err != nil {
		return err
	}
	return b.finish(ctx, ids)
}

// load reads CIs, and then their hosts and what they refer to.
func (b *batch) load(ctx context.Context, ids []string) error {
	for {
		slices.Sort(ids)
		ids = slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return id == "" || b.entries[id] != nil })
		if len(ids) == 0 {
			return nil
		}
		entries, err := b.readEntries(ctx, ids, b.sync.skippedSources())
		if err != nil {
			return err
		}
		ids = nil
		for _, e := range entries {
			b.entries[e.ID], ids = e, append(ids, e.Host)
			if e.ci == nil {
				continue
			}
			for attribute := range e.ci.Sources {
				if b.isSkipped(e, attribute) {
					// The field is another's now: it is not cleared, and a later value of cmpd's own is news.
					delete(e.SentValues, b.sync.field(attribute))
				} else if text, _ := e.ci.Attributes[attribute].(string); postgres.IsID(text) {
					ids = append(ids, text)
				}
			}
		}
	}
}

// sendWithRelations sends the tasks with the first of the CIs' new relations, and then the rest of those.
func (b *batch) sendWithRelations(ctx context.Context, ids []string, tasks []task) error {
	limit := relationsPerCI * b.sync.batchSize()
	for after := (cmdb.Relation{}); ; tasks = nil {
		relations, err := b.newRelations(ctx, ids, after, limit)
		if err != nil {
			return err
		}
		children := make([]string, len(relations))
		for i, relation := range relations {
			children[i], tasks, after = relation.Child, append(tasks, task{relation: relation}), relation
		}
		if err := b.load(ctx, children); err != nil {
			return err
		}
		if err := b.send(ctx, tasks); err != nil || len(relations) < limit {
			return err
		}
	}
}

// send goes on until each task is accepted or refused. The instance takes a payload whole or not at all, so one is
// sent again without the parts that it blames, or in halves if it blames none.
func (b *batch) send(ctx context.Context, tasks []task) error {
	for {
		r := b.request(tasks)
		if len(r.Items) == 0 {
			return nil
		}
		out, err := b.client.identify(ctx, r.payload)
		switch {
		case err != nil:
			return b.narrowDown(ctx, tasks, err)
		case !out.HasError:
			return b.store(ctx, b.accept(r, out))
		}
		if err := b.store(ctx, b.blame(r, out)); err != nil {
			return err
		}
	}
}

// narrowDown finds the task that a payload failed on. It gives the failure back if that is the instance's.
func (b *batch) narrowDown(ctx context.Context, tasks []task, failure error) error {
	switch status := statusOf(failure); {
	case errors.Is(failure, errPayload) || status == http.StatusRequestEntityTooLarge:
	case status == http.StatusBadRequest || status == http.StatusInternalServerError && b.failures >= patience:
		if err := b.client.takesPayloads(ctx); err != nil {
			return err
		}
	default:
		return failure
	}
	if half := len(tasks) / 2; half > 0 {
		if err := b.send(ctx, tasks[:half]); err != nil {
			return err
		}
		return b.send(ctx, tasks[half:])
	}
	// The fault may lie with a host, or with a CI that is referred to. Those are tried by themselves first.
	var along []task
	for _, p := range slices.Backward(b.request(tasks).parts) {
		if p.entry != tasks[0].entry && p.version != nil && !p.isSuspect {
			p.isSuspect, along = true, append(along, task{entry: p.entry})
		}
	}
	if len(along) > 0 {
		if err := b.send(ctx, along); err != nil {
			return err
		}
		return b.send(ctx, tasks)
	}
	var n news
	if e := tasks[0].entry; e != nil {
		b.refuse(&n, e, failure.Error())
	} else {
		b.settle(&n, tasks[0].relation, relationRefused, failure.Error())
	}
	return b.store(ctx, n)
}

// removeRelations takes away those that the CIs no longer have.
func (b *batch) removeRelations(ctx context.Context, ids []string) error {
	ended, err := b.endedRelations(ctx, ids)
	if err != nil {
		return err
	}
	for _, r := range ended {
		var failure error
		if r.IsThere {
			failure = b.client.removeRelation(ctx, r.RemoteParent, r.Type, r.RemoteChild)
		}
		switch statusOf(failure) {
		case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed,
			http.StatusConflict:
			var n news
			b.settle(&n, r.Relation, relationKept, "it has ended, and could not be removed: "+failure.Error())
			err = b.store(ctx, n)
		default:
			if failure != nil {
				return fmt.Errorf("removing a relation: %w", failure)
			}
			err = b.forgetRelation(ctx, r.Relation)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// finish ends the turn of the due CIs. A change since they were read has made them due anew.
func (b *batch) finish(ctx context.Context, ids []string) error {
	n := news{done: ids}
	for _, id := range ids {
		e := b.entries[id]
		switch host := b.obstacle(e); {
		case b.isInScope(e) && b.isRefused(e):
		case b.isInScope(e) && host != nil && b.hasNews(e):
			e.Refusal, e.RefusedDigest = "it can't be sent without its host "+host.name()+", which was refused", ""
		default:
			e.Refusal, e.RefusedDigest, e.Again = "", "", false
		}
		n.copies = append(n.copies, e)
	}
	return b.store(ctx, n)
}
