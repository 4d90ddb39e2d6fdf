# plan.impact is the same for every engine: what depends, in other stacks and among unowned resources, on something that
# the plan deletes or replaces. The message names none of it, since the requester may not be allowed to see it.
kind: Policy
name: impact-needs-approval
stage: plan
when: plan.impact.length > 0
action: require_approval
message: Others depend on what this deletes or replaces.
