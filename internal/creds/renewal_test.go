package creds

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"cmpd/internal/platform/awsapi"
)

func TestARunGetsNewKeysOnceTheOldHaveHadHalfTheirTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var told []string
		count, isAway := 0, false
		keys := &expiring{name: awsapi.KeysFile, what: "the AWS keys"}
		keys.next = func(context.Context) (string, time.Time, error) {
			if isAway {
				return "", time.Time{}, errors.New("STS is away")
			}
			count++
			return awsKey("k", aws.Credentials{
				AccessKeyID: fmt.Sprint("key", count), SecretAccessKey: "s", CanExpire: true, Expires: time.Now().Add(time.Hour),
			}).asKeysFile()
		}
		files := &secretFiles{fixed: map[string]string{}, expiring: []*expiring{keys}, run: Run{
			Log:      func(line string) { told = append(told, line) },
			Remember: func(context.Context) error { told = append(told, "remembered"); return nil },
		}}
		route := awsapi.NewRoute("north", map[string]string{awsapi.ProfilesVariable: "set"})
		for _, step := range []struct {
			after  time.Duration
			isAway bool
			want   string
		}{
			{0, false, "key1"}, {29 * time.Minute, false, "key1"}, {time.Minute, true, "key1"}, {retryPause, true, "key1"},
			{time.Second, false, "key1"}, {retryPause, false, "key2"}, {time.Minute, false, "key2"},
		} {
			time.Sleep(step.after)
			isAway = step.isAway
			if key, err := route.Keys(files.newest).Retrieve(t.Context()); key.AccessKeyID != step.want {
				t.Errorf("got %s and %v, want %s", key.AccessKeyID, err, step.want)
			}
		}
		const want = "remembered|Warning: the AWS keys could not be renewed, and cmpd keeps trying: STS is away|remembered"
		if got := strings.Join(told, "|"); got != want {
			t.Errorf("the run was told %s", got)
		}
	})
}
