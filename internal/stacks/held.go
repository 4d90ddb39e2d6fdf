package stacks

const (
	// held holds of an order o that a restore holds, or that is behind such a one. The view next_orders leaves these out.
	held = `EXISTS (SELECT FROM hold) AND EXISTS (SELECT FROM orders h
		WHERE h.stack_id = o.stack_id AND h.held AND h.status IN ` + unfinished + ` AND (NOT h.scheduled OR h.id = o.id))`

	waitingForResume = "the server was restored from a backup in which this order, or one before it on its stack, had not run; " +
		"it may have run since, so it waits until an admin runs cmpd resume, or that order is cancelled"
)
