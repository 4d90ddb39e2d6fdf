package creds

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"
)

// renewal gives one run the newest of an account's temporary AWS keys, on loopback, as a container's agent would.
// The run never has the credential that they are got with.
type renewal struct {
	url, token string
	run        Run
	renew      func(context.Context) (*Credential, error)

	mu    sync.Mutex
	key   *Credential
	gotAt time.Time
}

// serveRenewal serves until the run is over.
func serveRenewal(run Run, first *Credential, renew func(context.Context) (*Credential, error)) (*renewal, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listening for the run's requests of new keys: %w", err)
	}
	r := &renewal{
		url: "http://" + listener.Addr().String(), token: rand.Text(), run: run, renew: renew,
		key: first, gotAt: time.Now(),
	}
	run.Redactor.Add(r.token)
	server := &http.Server{Handler: r, ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends only when it is closed
	go func() {
		<-run.Over
		server.Close()
	}()
	return r, nil
}

func (r *renewal) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if subtle.ConstantTimeCompare([]byte(request.Header.Get("Authorization")), []byte(r.token)) != 1 {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	key := r.newest(context.WithoutCancel(request.Context()))
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]string{ // one who has hung up asks again
		"AccessKeyId": key.Reveal("access_key"), "SecretAccessKey": key.Reveal("secret_key"),
		"Token": key.Reveal(tokenField), "Expiration": key.ends.UTC().Format(time.RFC3339),
	})
}

// newest renews a key that has had half its time. If that fails the old one still serves, and the next request tries
// again.
func (r *renewal) newest(ctx context.Context) *Credential {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.gotAt) < time.Until(r.key.ends) {
		return r.key
	}
	key, err := r.renew(ctx)
	if err != nil {
		r.run.Log("Warning: the AWS keys could not be renewed: " + err.Error())
		return r.key
	}
	r.key, r.gotAt = key, time.Now()
	return key
}
