package agent

import (
	"net/http"

	"cmpd/internal/executor"
	"cmpd/internal/platform/outbound"
)

// An agent of an earlier release has to hand in its runs after the server was upgraded. So the routes and the JSON of
// polling and reporting only ever gain fields.

// Prefix starts the routes that agents call. Each is a POST of JSON, with the pool's token as a Bearer token.
const Prefix = "/api/agent"

// The headers of each request. The key is the agent's own, and tells it from the others of its pool. The process
// differs at each start.
const (
	KeyHeader     = "Cmpd-Agent-Key"
	ProcessHeader = "Cmpd-Agent-Process"
	VersionHeader = "Cmpd-Agent-Version"
)

// The limits, in bytes.
const (
	// MaxReport is that of a report as JSON, with its state and its result.
	MaxReport = 512 << 20
	// MaxCallBody is that of the body of a relayed request, and of its reply.
	MaxCallBody = 100 << 20
)

// Hello is what an agent says when it asks for work, at /poll.
type Hello struct {
	Name    string   `json:"name"`
	Engines []string `json:"engines"`
	Slots   int      `json:"slots"`
	Once    bool     `json:"once,omitempty"`
	// IsFirst is set until the process has had an answer.
	IsFirst bool `json:"is_first,omitempty"`
	// IsLeaving asks for no more orders, and IsGone is the agent's last word.
	IsLeaving bool `json:"is_leaving,omitempty"`
	IsGone    bool `json:"is_gone,omitempty"`
	// Seen is the Digest of the last answer. The server holds its next one back for a while, unless that differs.
	Seen string `json:"seen,omitempty"`
}

// Work is all that an agent is to be doing. It is stated in full each time, so a lost answer loses nothing.
type Work struct {
	Digest string `json:"digest"`
	Pool   string `json:"pool"`
	// Orders is how many have one of its slots. IsLeaving says that it gets no more.
	Orders    int  `json:"orders"`
	IsLeaving bool `json:"is_leaving,omitempty"`
	// Refusal is set for an agent of another version than the server's. It may only finish what it has begun.
	Refusal string `json:"refusal,omitempty"`
	// Runs are those that have no result yet.
	Runs []Offer `json:"runs"`
	// Calls are the ids of those to take, at /calls/ID/take, and to answer, at /calls/ID/reply.
	Calls []string `json:"calls"`
}

// Offer is a run of an agent's. /runs/ID/take gives its Spec, and /runs/ID/report takes each Report.
type Offer struct {
	ID           string          `json:"id"`
	Handle       executor.Handle `json:"handle"`
	ChangesStack bool            `json:"changes_stack,omitempty"`
	// IsTaken is set for one that may have started already.
	IsTaken     bool `json:"is_taken,omitempty"`
	IsCancelled bool `json:"is_cancelled,omitempty"`
	// SecretFiles are set once they have been renewed.
	SecretFiles map[string]string `json:"secret_files,omitempty"`
}

// Report is the next part of a run's stream. The server takes it only if After is where its own copy ends.
type Report struct {
	After executor.Position `json:"after"`
	// Chunk may have a Result beside its Lines.
	executor.Chunk
	// State is set if it has changed. It is at least as new as the lines.
	State []byte `json:"state,omitempty"`
}

// Receipt says how far the server has a run.
type Receipt struct {
	Position executor.Position `json:"position"`
	// IsDone is set once it has the result, and so all of it.
	IsDone bool `json:"is_done,omitempty"`
}

// Call is an HTTP request that an agent makes for a worker. It is signed already.
type Call struct {
	Way    outbound.Way `json:"way"`
	Method string       `json:"method"`
	URL    string       `json:"url"`
	Header http.Header  `json:"header"`
	Body   []byte       `json:"body,omitempty"`
}

// Reply is the answer to a Call, or the Error for which there is none.
type Reply struct {
	Error  string      `json:"error,omitempty"`
	Status int         `json:"status,omitempty"`
	Header http.Header `json:"header,omitempty"`
	Body   []byte      `json:"body,omitempty"`
}
