package sandbox

import "time"

// A child takes longer to start than most scripts take to run, so one that has had only light work waits for the next
// sandbox. Each call has a JavaScript runtime of its own, and sees nothing of an earlier one.
const (
	idleFor = time.Minute
	// lightWork is the time that a child's calls may have taken in all.
	// It bounds what they can have left in its memory.
	lightWork = 500 * time.Millisecond
)

// idle hands a waiting child to whoever needs one.
var idle = make(chan *child)

func takeChild() (*child, error) {
	select {
	case c := <-idle:
		return c, nil
	default:
		return startChild()
	}
}

// rest offers the child to others, and ends it if none comes.
func (c *child) rest() {
	select {
	case idle <- c:
	case <-c.exited:
		c.end()
	case <-time.After(idleFor):
		c.end()
	}
}

func (c *child) end() {
	_ = c.process.Kill()
	<-c.exited
	c.out.Close()
}
