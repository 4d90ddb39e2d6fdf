-- +goose Up

-- A pull request that a webhook with plans has heard of.
CREATE TABLE pull_requests (
    id             id PRIMARY KEY,
    hook           text NOT NULL,
    -- What all addresses of its repository have in common, and the forge's name for that repository.
    origin         text NOT NULL,
    repository     text NOT NULL,
    number         integer NOT NULL,
    -- From the last event.
    run_as         text NOT NULL,
    default_branch text NOT NULL,
    source         text NOT NULL,
    heard          jsonb NOT NULL,
    heard_at       timestamptz NOT NULL DEFAULT now(),
    -- From the forge's API.
    title          text NOT NULL DEFAULT '',
    url            text NOT NULL DEFAULT '',
    state          text NOT NULL DEFAULT 'open',
    branch         text NOT NULL DEFAULT '',
    head           text NOT NULL DEFAULT '',
    base           text NOT NULL DEFAULT '',
    merge_commit   text NOT NULL DEFAULT '',
    -- The templates that the head changes; null until they are known.
    changed        jsonb,
    other_stacks   integer NOT NULL DEFAULT 0,
    -- Whether the merge updates the stacks, and the commits that had followed it when the branch was read.
    applies        boolean NOT NULL DEFAULT false,
    later_commits  text[] NOT NULL DEFAULT '{}',
    merge_seen_at  timestamptz,
    status         text NOT NULL DEFAULT 'running',
    summary        text NOT NULL DEFAULT '',
    error          text NOT NULL DEFAULT '',
    -- The comment and the commit status that the forge has, and whether it may lack some news.
    posted         jsonb NOT NULL DEFAULT '{}',
    unreported     boolean NOT NULL DEFAULT false,
    delivery_error text NOT NULL DEFAULT '',
    paused_until   timestamptz NOT NULL DEFAULT 'epoch',
    -- How often somebody has asked for a refresh, and how many of those were done.
    refreshes      integer NOT NULL DEFAULT 0,
    refreshed      integer NOT NULL DEFAULT 0,
    -- The ticket counts the events, so that one which comes during a pass is not lost.
    due_at         timestamptz DEFAULT now(),
    ticket         bigint NOT NULL DEFAULT 0,
    claim          text NOT NULL DEFAULT '',
    claimed_until  timestamptz NOT NULL DEFAULT 'epoch',
    attempts       integer NOT NULL DEFAULT 0,
    created_at     timestamptz NOT NULL DEFAULT now(),
    updated_at     timestamptz NOT NULL DEFAULT now(),
    UNIQUE (hook, origin, number)
);
CREATE INDEX ON pull_requests (due_at) WHERE due_at IS NOT NULL;

-- The plan of one stack for a pull request, or its update after the merge.
CREATE TABLE pull_request_stacks (
    request_id      id NOT NULL REFERENCES pull_requests ON DELETE CASCADE,
    -- plan or apply.
    phase           text NOT NULL,
    stack_id        id NOT NULL REFERENCES stacks,
    config_provider text NOT NULL,
    template        text NOT NULL,
    version         text NOT NULL,
    status          text NOT NULL,
    order_id        id REFERENCES orders,
    changes         text NOT NULL,
    note            text NOT NULL,
    error           text NOT NULL,
    -- What stands for the plan, and whether the comment had it while the request was open.
    plan_digests    text[] NOT NULL,
    is_shown        boolean NOT NULL DEFAULT false,
    PRIMARY KEY (request_id, phase, stack_id)
);
CREATE INDEX ON pull_request_stacks (stack_id);
CREATE INDEX ON pull_request_stacks (status, order_id) WHERE status NOT IN ('succeeded', 'skipped');

CREATE INDEX ON orders (retry_of) WHERE retry_of IS NOT NULL;
