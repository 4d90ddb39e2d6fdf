package gate

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"cmpd/internal/platform/fault"
)

// burstTime is how much of their rate a caller may spend at once.
const burstTime = 30 * time.Second

// buckets limits the rate of each of many callers, on this server.
type buckets struct {
	perSecond float64
	reason    string

	lock  sync.Mutex
	byKey map[string]*rate.Limiter
	swept time.Time
}

func newBuckets(perSecond float64, who string) *buckets {
	return &buckets{
		perSecond: perSecond, byKey: map[string]*rate.Limiter{},
		reason: fmt.Sprintf("too many requests: the limit for %s is %g a second", who, perSecond),
	}
}

// take counts a request, or is a Throttled error.
func (b *buckets) take(key string) error {
	if b.perSecond == 0 {
		return nil
	}
	b.lock.Lock()
	defer b.lock.Unlock()
	now, burst := time.Now(), int(b.perSecond*burstTime.Seconds())
	if now.Sub(b.swept) > burstTime {
		b.swept = now
		maps.DeleteFunc(b.byKey, func(_ string, bucket *rate.Limiter) bool {
			return bucket.TokensAt(now) >= float64(burst)
		})
	}
	bucket := b.byKey[key]
	if bucket == nil {
		bucket = rate.NewLimiter(rate.Limit(b.perSecond), burst)
		b.byKey[key] = bucket
	}
	if bucket.AllowN(now, 1) {
		return nil
	}
	return fault.Wait(time.Duration((1-bucket.TokensAt(now))/b.perSecond*float64(time.Second)), b.reason)
}
