package creds

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"cmpd/internal/platform/awsapi"
	"cmpd/internal/platform/seal"
)

func TestARunGetsNewKeysOnceTheOldHaveHadHalfTheirTime(t *testing.T) {
	over, count := make(chan struct{}), 0
	defer close(over)
	keyFor := func(life time.Duration) *Credential {
		count++
		return awsKey("k", aws.Credentials{AccessKeyID: fmt.Sprint("key", count), SecretAccessKey: "s", CanExpire: true, Expires: time.Now().Add(life)})
	}
	answers := []func() (*Credential, error){
		func() (*Credential, error) { return nil, errors.New("STS is away") },
		func() (*Credential, error) { return keyFor(time.Hour), nil },
	}
	r, err := serveRenewal(Run{Redactor: &seal.Redactor{}, Log: func(string) {}, Over: over}, keyFor(0), func(context.Context) (*Credential, error) {
		answer := answers[0]
		answers = answers[1:]
		return answer()
	})
	if err != nil {
		t.Fatal(err)
	}
	ask := func(token string) (aws.Credentials, error) {
		return awsapi.KeyOf(map[string]string{awsapi.RenewalURL: r.url, awsapi.RenewalToken: token}).Retrieve(t.Context())
	}
	if key, err := ask("another run's"); err == nil {
		t.Errorf("a wrong token got %s", key.AccessKeyID)
	}
	for _, want := range []string{"key1", "key2", "key2"} {
		if key, err := ask(r.token); key.AccessKeyID != want {
			t.Errorf("got %s and %v, want %s", key.AccessKeyID, err, want)
		}
	}
}
