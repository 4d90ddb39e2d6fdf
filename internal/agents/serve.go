package agents

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/executor"
	"cmpd/internal/executor/agent"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// This file is all that an agent can ask for. Each question is about that agent's own runs, and nothing that it sends
// is trusted further than an engine's output is.

const (
	// longestPoll is well within the time for which an agent counts as connected.
	longestPoll = 10 * time.Second
	maxSlots    = 1000
	// maxOutput is how much of a run's output is kept, in bytes.
	maxOutput  = 256 << 20
	maxFailure = 64 << 10
)

// Proof is what an agent sends with each request.
type Proof struct {
	Token, Key, Process, Version string
	// Address is where the request came from.
	Address string
}

// Caller is an agent that has shown a pool's token.
type Caller struct {
	Proof
	id, pool, tokenID string
}

// Authenticate finds the pool of a token.
func (s *Service) Authenticate(ctx context.Context, proof Proof) (Caller, error) {
	token, err := selectTokenByHash(ctx, s.DB, hash(proof.Token))
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return Caller{}, fault.New(fault.Unauthenticated, "this is no token of an agent pool, or it has been revoked")
	case err != nil:
		return Caller{}, fmt.Errorf("reading the token: %w", err)
	case len(proof.Key) < 20 || proof.Process == "" || !isPlainText(proof.Process) || !isPlainText(proof.Version):
		return Caller{}, fault.New(fault.Invalid, "an agent sends its key, its process and its version")
	}
	id := hex.EncodeToString(hash(token.Pool + "\n" + proof.Key)[:16])
	return Caller{Proof: proof, id: id, pool: token.Pool, tokenID: token.ID}, nil
}

func (s *Service) refusalOf(caller Caller) string {
	if caller.Version == s.Version {
		return ""
	}
	return fmt.Sprintf("this agent is of version %s, and the server of %s: run the server's version",
		caller.Version, s.Version)
}

// Poll notes that an agent is there, and gives its work once that differs from what it has seen.
func (s *Service) Poll(ctx context.Context, caller Caller, hello agent.Hello) (agent.Work, error) {
	if hello.Name == "" || !isPlainText(hello.Name) || hello.Slots < 1 || hello.Slots > maxSlots ||
		!isPlainText(fmt.Sprint(hello.Engines)) {
		return agent.Work{}, fault.New(fault.Invalid,
			"an agent has a name of up to 200 bytes with no control character, and 1 to %d slots", maxSlots)
	}
	changed, unwatch := s.Hub.Watch(agentTopic(caller.id))
	defer unwatch()
	hello.IsLeaving = hello.IsLeaving || s.refusalOf(caller) != ""
	if err := s.greet(ctx, caller, hello); err != nil || hello.IsGone {
		return agent.Work{}, err
	}
	for timeUp := time.After(longestPoll); ; {
		work, err := s.workOf(ctx, caller)
		if err != nil || work.Digest != hello.Seen {
			return work, err
		}
		select {
		case <-changed:
		case <-timeUp:
			return work, nil
		case <-s.Hub.Closed():
			return work, fault.New(fault.Unavailable, "the server is stopping")
		case <-ctx.Done():
			return work, ctx.Err()
		}
	}
}

func (s *Service) greet(ctx context.Context, caller Caller, hello agent.Hello) error {
	if hello.IsGone {
		return fault.Wrap(markGone(ctx, s.DB, caller.id), "noting that an agent has stopped")
	}
	if known, err := selectIsCurrent(ctx, s.DB, caller.id, hello.IsLeaving); err != nil || known && !hello.IsFirst {
		return fault.Wrap(err, "reading an agent")
	}
	return pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) error {
		gained, err := upsertAgent(ctx, tx, caller, hello)
		if err != nil || gained <= 0 {
			return fault.Wrap(err, "storing an agent")
		}
		return s.OnFree(ctx, tx, caller.pool, gained)
	})
}

func (s *Service) workOf(ctx context.Context, caller Caller) (agent.Work, error) {
	standing, offers, err := selectWork(ctx, s.DB, caller)
	if errors.Is(err, pgx.ErrNoRows) {
		return agent.Work{}, fault.New(fault.Unauthenticated, "the agent's token has been revoked")
	} else if err != nil {
		return agent.Work{}, fmt.Errorf("reading an agent's work: %w", err)
	}
	work := agent.Work{
		Pool: caller.pool, Refusal: s.refusalOf(caller), Orders: standing.Orders, IsLeaving: standing.Leaving,
		Calls: standing.Calls,
	}
	for _, row := range offers {
		offer := agent.Offer{
			ID: row.ID, Handle: executor.Handle{StackID: row.StackID, OrderID: row.OrderID},
			ChangesStack: row.ChangesStack, IsTaken: row.Taken, IsCancelled: row.Cancelled,
		}
		if err := s.Key.OpenJSON(label("secret files", row.ID), row.SealedSecretFiles, &offer.SecretFiles); err != nil {
			return work, err
		}
		work.Runs = append(work.Runs, offer)
	}
	work.Digest = fmt.Sprintf("%x", sha256.Sum256([]byte(jsonval.Text(work))))
	return work, nil
}

// label is what a part of a run or a call is sealed under.
func label(part, id string) string { return "agent's " + part + " " + id }

var errNoSuchRun = fault.New(fault.NotFound, "this agent has no such run")

// Take gives a run's spec as JSON, with its files and secrets. Only the same process can ask again, until it reports.
func (s *Service) Take(ctx context.Context, caller Caller, runID string) (json.RawMessage, error) {
	if refusal := s.refusalOf(caller); refusal != "" {
		return nil, fault.New(fault.Conflict, "%s", refusal)
	}
	sealed, err := takeRun(ctx, s.DB, caller, runID)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, errNoSuchRun
	} else if err != nil {
		return nil, fmt.Errorf("taking a run: %w", err)
	}
	return s.Key.Open(label("spec", runID), sealed)
}

// Report stores the next part of a run's stream. One that has been stored before, or that comes too early, changes
// nothing but the state, and the receipt says where to go on. Read is called only for a run that is the caller's.
func (s *Service) Report(
	ctx context.Context, caller Caller, runID string, read func(*agent.Report) error,
) (receipt agent.Receipt, err error) {
	if _, err := ownRunOf(ctx, s.DB, caller, runID); err != nil {
		return receipt, err
	}
	var report agent.Report
	if err := read(&report); err != nil {
		return receipt, err
	}
	if err := checkReport(&report); err != nil {
		return receipt, err
	}
	err = pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) error {
		run, err := ownRunOf(ctx, tx, caller, runID)
		if err != nil || run.HasResult {
			receipt = agent.Receipt{Position: run.Position, IsDone: run.HasResult}
			return err
		}
		part, err := s.sealPart(runID, run, report)
		if err != nil {
			return err
		}
		receipt = agent.Receipt{Position: part.position, IsDone: part.sealedResult != nil}
		return fault.Wrap(storePart(ctx, tx, runID, part), "storing the report")
	})
	return receipt, err
}

func ownRunOf(ctx context.Context, db postgres.DB, caller Caller, runID string) (ownRun, error) {
	run, err := selectOwnRun(ctx, db, caller.id, runID)
	if errors.Is(err, pgx.ErrNoRows) {
		return run, errNoSuchRun
	}
	return run, fault.Wrap(err, "reading the run")
}

func checkReport(report *agent.Report) error {
	if report.After < 0 || report.Next < report.After || (report.Next > report.After) != (len(report.Lines) > 0) {
		return fault.New(fault.Invalid, "a report's position goes on if, and only if, it has lines")
	}
	if report.Result == nil || report.Result.Failure == nil {
		return nil
	}
	failure := report.Result.Failure
	if !slices.Contains(executor.Causes, failure.Cause) {
		return fault.New(fault.Invalid, "a failure can't have the cause %.40q", failure.Cause)
	}
	failure.Message = jsonval.Shorten(failure.Message, maxFailure)
	return nil
}

// part is what is stored of one report. What it has nothing new of is nil.
type part struct {
	position                               executor.Position
	outputSize                             int64
	sealedLines, sealedState, sealedResult []byte
}

func (s *Service) sealPart(runID string, run ownRun, report agent.Report) (p part, err error) {
	p.position, p.outputSize = run.Position, run.OutputSize
	if report.State != nil && run.ChangesStack {
		p.sealedState = s.Key.Seal(label("state", runID), report.State)
	}
	if report.After != run.Position {
		return p, nil
	}
	p.position = report.Next
	for _, line := range report.Lines {
		p.outputSize += int64(len(line)) + 1
	}
	if p.outputSize > maxOutput {
		report.Lines = [][]byte{fmt.Appendf(nil, "The output is longer than %d MB. The rest is left out.",
			maxOutput>>20)}
	}
	if len(report.Lines) > 0 && run.OutputSize <= maxOutput {
		if p.sealedLines, err = s.Key.SealJSON(label("output", runID), report.Lines); err != nil {
			return p, err
		}
	}
	if report.Result != nil {
		report.Result.HasGaps = report.Result.HasGaps || p.outputSize > maxOutput
		p.sealedResult, err = s.Key.SealJSON(label("result", runID), report.Result)
	}
	return p, err
}
