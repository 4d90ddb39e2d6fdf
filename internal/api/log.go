package api

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"cmpd/internal/orders"
	"cmpd/internal/orders/orderlog"
	"cmpd/internal/platform/auth"
)

// EventStream is the media type of a log that is followed.
const EventStream = "text/event-stream"

type logInput struct {
	OrderID
	Accept      string `header:"Accept" doc:"text/event-stream follows the log. Each event holds whole lines; the last, named end, holds the order's status."`
	LastEventID int64  `header:"Last-Event-ID" minimum:"0" doc:"Resumes after this event. An event's id is the number of bytes up to its end."`
	Offset      int64  `query:"offset" minimum:"0" doc:"Leaves out this many bytes."`
}

func (r *routes) logRoute() {
	handle(r, route{spec: "GET /orders/{id}/log", summary: "Read or follow an order's log", replyType: "text/plain"},
		func(ctx context.Context, caller auth.Caller, in *logInput) (*huma.StreamResponse, error) {
			log, err := r.Orders.OpenLog(ctx, caller, in.ID, max(in.Offset, in.LastEventID))
			send := sendText
			if strings.Contains(in.Accept, EventStream) {
				send = sendEvents
			}
			return &huma.StreamResponse{Body: func(out huma.Context) {
				if err := send(out, log); err != nil {
					if ctx.Err() == nil {
						r.Log.Warn("an order's log was cut short", "order", log.Order.Number, "error", err)
					}
					// The status has been sent. A broken connection is what tells the client that this is not all.
					panic(http.ErrAbortHandler)
				}
			}}, err
		})
}

func sendText(out huma.Context, log *orders.LogReader) error {
	out.SetHeader("Content-Type", "text/plain; charset=utf-8")
	out.SetStatus(http.StatusOK)
	return log.Read(out.Context(), func(chunk orderlog.Chunk) error {
		_, err := out.BodyWriter().Write(chunk.Text)
		return err
	})
}

func sendEvents(out huma.Context, log *orders.LogReader) error {
	out.SetHeader("Content-Type", EventStream)
	out.SetHeader("X-Accel-Buffering", "no")
	out.SetStatus(http.StatusOK)
	send := func(event []byte) error {
		_, err := out.BodyWriter().Write(event)
		if flusher, ok := out.BodyWriter().(http.Flusher); ok {
			flusher.Flush()
		}
		return err
	}
	emit := func(chunk orderlog.Chunk) error {
		if len(chunk.Text) == 0 {
			return send([]byte(": waiting\n\n"))
		}
		event := fmt.Appendf(nil, "id: %d\n", chunk.Until)
		for line := range bytes.Lines(chunk.Text) {
			event = append(append(event, "data: "...), line...)
		}
		return send(append(event, '\n'))
	}
	if err := send(nil); err != nil {
		return err
	}
	if err := log.Follow(out.Context(), emit); err != nil || log.Order.InProgress() {
		return err
	}
	return send(fmt.Appendf(nil, "event: end\ndata: %s\n\n", log.Order.Status))
}
