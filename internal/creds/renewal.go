package creds

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"cmpd/internal/issuer"
)

const (
	// retryPause is how long a renewal that has failed waits, since the files are asked for every few seconds.
	retryPause = 15 * time.Second
	// databasePatience bounds what a renewal asks of the database. A run's secrets must not end because that is away.
	databasePatience = 5 * time.Second
)

// expiring is a secret file that is made again once it has had half its time.
type expiring struct {
	name string
	// what names its secret in the log.
	what    string
	isToken bool
	// next gives new content, whose secrets the redactor has learnt.
	next func(ctx context.Context) (text string, ends time.Time, err error)

	text    string
	due     time.Time
	failing bool
}

func (e *expiring) set(text string, ends time.Time) {
	e.text, e.due, e.failing = text, time.Now().Add(time.Until(ends)/2), false
}

// secretFiles are those of one start of an order. The run never has what they are made with.
type secretFiles struct {
	run    Run
	issuer *issuer.Service

	mu       sync.Mutex
	fixed    map[string]string
	expiring []*expiring
	// signer is nil if there is no token.
	signer *issuer.Signer
	// unsaved is set while the redactor knows a secret that Run.Remember has not stored.
	unsaved bool
}

// addToken signs the first token for a file, and gives it.
func (f *secretFiles) addToken(ctx context.Context, name string, request issuer.Request) (_ string, err error) {
	if f.signer == nil {
		if f.signer, err = f.issuer.Signer(ctx, nil); err != nil {
			return "", err
		}
	}
	file := &expiring{name: name, what: "the token for " + request.Audience, isToken: true}
	file.next = func(context.Context) (string, time.Time, error) {
		token, ends, err := f.signer.Sign(request)
		f.run.Redactor.Add(token)
		return token, ends, err
	}
	token, ends, err := file.next(ctx)
	file.set(token, ends)
	f.expiring = append(f.expiring, file)
	return token, err
}

// newest is a driver.SecretFiles. What can't be renewed serves on, and is tried again later.
func (f *secretFiles) newest(ctx context.Context) (map[string]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	files, hasNewSigner := maps.Clone(f.fixed), f.followSigner(ctx)
	for _, file := range f.expiring {
		if !time.Now().Before(file.due) || file.isToken && hasNewSigner {
			f.renew(ctx, file)
		}
		files[file.name] = file.text
	}
	if f.unsaved {
		ctx, cancel := context.WithTimeout(ctx, databasePatience)
		defer cancel()
		f.unsaved = f.run.Remember(ctx) != nil
	}
	return files, nil
}

// followSigner reports whether another key signs by now. The last one may have been withdrawn, with its tokens.
func (f *secretFiles) followSigner(ctx context.Context) bool {
	if f.signer == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, databasePatience)
	defer cancel()
	signer, err := f.issuer.Signer(ctx, f.signer)
	if err != nil || signer == f.signer {
		return false
	}
	f.signer = signer
	return true
}

func (f *secretFiles) renew(ctx context.Context, file *expiring) {
	switch text, ends, err := file.next(ctx); {
	case err == nil:
		file.set(text, ends)
		f.unsaved = true
	case ctx.Err() == nil:
		if !file.failing {
			f.run.Log(fmt.Sprintf("Warning: %s could not be renewed, and cmpd keeps trying: %s", file.what, err))
		}
		file.due, file.failing = time.Now().Add(retryPause), true
	}
}
