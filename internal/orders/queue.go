package orders

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"

	"cmpd/internal/agents"
)

// Queue takes jobs for the workers.
type Queue interface {
	InsertTx(context.Context, pgx.Tx, river.JobArgs, *river.InsertOpts) (*rivertype.JobInsertResult, error)
}

// QueueConfig gives the settings that those who add jobs share with those who take them.
func QueueConfig(log *slog.Logger) *river.Config {
	// An apply takes as long as it takes, and is never repeated unasked.
	// The default cooldown delays a start by up to a second.
	return &river.Config{Logger: log, JobTimeout: -1, MaxAttempts: 1, FetchCooldown: 5 * time.Millisecond}
}

// NewQueue makes a queue that only takes jobs in.
func NewQueue(pool *pgxpool.Pool, log *slog.Logger) (Queue, error) {
	return river.NewClient(riverpgxv5.New(pool), QueueConfig(log))
}

// Job runs one order of a node. It names none: whoever takes it picks the one whose turn it is.
// There is one for each order that can start, and more do no harm.
type Job struct {
	Node string `json:"node"`
}

// Kind is stored with each job, so it can't change.
func (Job) Kind() string { return "advance" }

// InsertOpts puts the job into its node's queue.
func (j Job) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: QueueName(j.Node)} }

// AgentQueue has the jobs of all pools. Every worker takes them, however few orders it runs itself.
const AgentQueue = "agents"

// QueueName hashes a node's name, which may be a URL, since River takes few characters in that of a queue.
func QueueName(node string) string {
	if node == "" {
		return river.QueueDefault
	} else if agents.PoolOf(node) != "" {
		return AgentQueue
	}
	sum := sha256.Sum256([]byte(node))
	return fmt.Sprintf("node_%x", sum[:16])
}

// WaitingFor says what an order waits for whose node has no worker.
func WaitingFor(node string) string {
	if node == "" {
		return "no worker is running: an admin has to start one"
	} else if pool := agents.PoolOf(node); pool != "" {
		return fmt.Sprintf("waiting for the agent pool %s, which has no agent that takes orders: "+
			"an admin has to start one", pool)
	}
	return fmt.Sprintf("waiting for the node %s, which no worker serves: an admin has to start one", node)
}

func workerCommand(node string) string {
	if node == "" {
		return "cmpd worker"
	} else if agents.PoolOf(node) != "" {
		return "cmpd agent, with a token of the pool"
	}
	return "cmpd worker --node " + node
}

const waitingForResume = "the server was restored from a backup in which this order, or one before it on its stack, " +
	"had not run; it may have run since, so it waits until an admin resumes it, or that order is cancelled"
