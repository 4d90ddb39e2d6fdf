package enterprise

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/hashicorp/go-tfe"

	"cmpd/internal/driver"
)

const (
	chunkSize = 256 << 10
	endOfLog  = "\x03"
)

// logPosition is how far the log of a plan or an apply has been passed on.
type logPosition struct {
	Offset int64 `json:"offset,omitempty"`
	IsRead bool  `json:"is_read,omitempty"`
}

// stage is the plan or the apply of a run.
type stage struct {
	logURL  string
	at      *logPosition
	isApply bool
	// isOver is set once the engine writes no more, and all that its errors may quote is known.
	isOver bool
}

// readPlanLog passes on what is new in it.
func (r *run) readPlanLog(ctx context.Context) error {
	if r.at.Plan.IsRead || r.latest.Plan == nil {
		return nil
	}
	plan, err := r.readPlan(ctx)
	if err != nil {
		return err
	}
	s := stage{logURL: plan.LogReadURL, at: &r.at.Plan, isOver: isOver(r.latest)}
	switch plan.Status {
	case tfe.PlanRunning:
	case tfe.PlanFinished, tfe.PlanErrored, tfe.PlanCanceled:
		s.isOver = true
	default:
		return nil
	}
	return r.readLog(ctx, s)
}

func (r *run) readPlan(ctx context.Context) (*tfe.Plan, error) {
	if r.latest.Plan == nil {
		return nil, fmt.Errorf("the run %s has no plan", r.latest.ID)
	}
	return fetch(ctx, r.client, "asking about the plan", func() (*tfe.Plan, error) {
		return r.Plans.Read(ctx, r.latest.Plan.ID)
	})
}

// readApplyLog passes on what is new in it. Once the run is over, its last state has to be stored first.
func (r *run) readApplyLog(ctx context.Context) error {
	if r.at.Apply.IsRead || r.latest.Apply == nil || r.latest.PlanOnly || !isConfirmed(r.latest) && !isOver(r.latest) {
		return nil
	}
	apply, err := fetch(ctx, r.client, "asking about the apply", func() (*tfe.Apply, error) {
		return r.Applies.Read(ctx, r.latest.Apply.ID)
	})
	if err != nil {
		return err
	}
	switch apply.Status {
	case tfe.ApplyRunning, tfe.ApplyFinished, tfe.ApplyErrored, tfe.ApplyCanceled:
		return r.readLog(ctx, stage{logURL: apply.LogReadURL, at: &r.at.Apply, isApply: true, isOver: isOver(r.latest)})
	}
	return nil
}

// readLog does not fail for a log that is out of reach, which is on another host than the run's status and state.
func (r *run) readLog(ctx context.Context, s stage) error {
	const maxLateTries = 5
	for pause, lateTries := r.newPause(r.poll), 0; ; {
		chunk, failure := r.download(ctx, s)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// The end of a log may reach its host later than the status has changed.
		isLast := s.isOver && len(chunk) < chunkSize && (bytes.HasSuffix(chunk, []byte(endOfLog)) ||
			lateTries == maxLateTries)
		events, taken := r.parseChunk(s, chunk, isLast)
		s.at.Offset, s.at.IsRead = s.at.Offset+int64(taken), isLast
		if isLast && failure != nil {
			events = append(events, driver.Event{Text: "Warning: " + r.explain("reading the log", failure).Error()})
		}
		if taken > 0 || isLast {
			if err := r.tell(ctx, events...); err != nil {
				return err
			}
		}
		switch {
		case isLast:
			return nil
		case len(chunk) == chunkSize && taken > 0:
		case !s.isOver:
			return nil
		default:
			lateTries++
			passing, _ := errors.AsType[passingError](failure)
			if err := pause.wait(ctx, passing.wait); err != nil {
				return err
			}
		}
	}
}

// parseChunk takes whole lines. An error may quote a secret that the run has made, so it waits for the run's end.
func (r *run) parseChunk(s stage, chunk []byte, isLast bool) (events []driver.Event, taken int) {
	for line := range bytes.Lines(chunk) {
		isWhole := isLast || bytes.HasSuffix(line, []byte("\n")) || len(line) == chunkSize
		text := clean(string(line))
		if !isWhole || !s.isOver && r.parser.startsError(text) {
			break
		}
		taken += len(line)
		event := r.parser.parse(text)
		if !s.isApply {
			event = driver.Event{Text: event.Text}
		}
		if event.Text != "" {
			events = append(events, event)
		}
	}
	return events, taken
}

// download gives the next part of a log. Its URL is signed, and gets no token.
func (r *run) download(ctx context.Context, s stage) ([]byte, error) {
	address, err := url.Parse(s.logURL)
	if err != nil {
		return nil, err
	}
	query := address.Query()
	query.Set("offset", strconv.FormatInt(s.at.Offset, 10))
	query.Set("limit", strconv.Itoa(chunkSize))
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := r.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, errors.New(response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, chunkSize))
}
