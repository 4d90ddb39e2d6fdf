-- +goose Up

-- What policies and checks have found in the plan of one step, or under the step '' in the order itself.
CREATE TABLE findings (
    order_id      id NOT NULL REFERENCES orders,
    step          text NOT NULL,
    sealed_report bytea NOT NULL,
    made_at       timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (order_id, step)
);

-- A check may ask for an approval too, and may have the name of a policy.
ALTER TABLE approvals ADD kind text NOT NULL DEFAULT 'policy',
    DROP CONSTRAINT approvals_pkey, ADD PRIMARY KEY (order_id, policy, kind);
