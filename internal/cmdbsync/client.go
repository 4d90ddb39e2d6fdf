package cmdbsync

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"cmpd/internal/creds"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/outbound"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

const (
	callTimeout = 2 * time.Minute
	maxReply    = 32 << 20
	maxMessage  = 500
	// maxRetryAfter bounds what an instance may ask for. Its rate limits are by the hour.
	maxRetryAfter = 2 * time.Hour
)

// client calls one instance.
type client struct {
	sync       *Sync
	credential *creds.Credential
	isOAuth    bool
	http       *http.Client
	tokens     *sync.Map
	secrets    seal.Redactor
}

func (s *Service) newClient(ctx context.Context, def *Sync) (*client, error) {
	credential, err := s.creds.Read(ctx, s.pool, def.Credential)
	if err != nil {
		return nil, err
	}
	c := &client{sync: def, credential: credential, tokens: &s.tokens}
	if c.isOAuth, err = usesOAuth(credential); err != nil {
		return nil, err
	}
	c.secrets.Add([]any{credential.Reveal("password"), credential.Reveal("client_secret")})
	c.http, err = outbound.Relay(nil).Client(outbound.Way{CA: credential.Reveal("ca_certificate")})
	return c, err
}

// quote makes what the instance said fit to store and show: one short line, without secrets.
func (c *client) quote(text string) string {
	return jsonval.Shorten(strings.Join(strings.Fields(postgres.Text(c.secrets.Text(text))), " "), maxMessage)
}

// statusError is a reply that is no success.
type statusError struct {
	status int
	said   string
	// retryAfter is zero if the instance named no time.
	retryAfter time.Duration
}

func (e *statusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("the instance answered %d: %s", e.status, e.said), ": ")
}

// statusOf is 0 for an error that is no reply.
func statusOf(err error) int {
	if reply, ok := errors.AsType[*statusError](err); ok {
		return reply.status
	}
	return 0
}

func (c *client) statusError(response *http.Response, body []byte) error {
	var reply struct {
		Error struct{ Message, Detail string }
	}
	said := string(body)
	switch {
	case response.StatusCode/100 == 3:
		said = "redirects are not followed"
	case json.Unmarshal(body, &reply) == nil && reply.Error.Message != "":
		said = strings.TrimSuffix(reply.Error.Message+": "+reply.Error.Detail, ": ")
	}
	return &statusError{response.StatusCode, c.quote(said), retryAfter(response.Header.Get("Retry-After"))}
}

// retryAfter reads seconds or a date.
func retryAfter(header string) time.Duration {
	var wait time.Duration
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header); err == nil {
		wait = time.Until(at)
	}
	return min(max(wait, 0), maxRetryAfter)
}

// call makes a request below /api/now, and reads the reply's result unless result is nil.
func (c *client) call(ctx context.Context, method, path string, query url.Values, content, result any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	address := strings.TrimSuffix(c.sync.address()+"/api/now"+path+"?"+query.Encode(), "?")
	var body []byte
	if content != nil {
		body = []byte(jsonval.Text(content))
	}
	reply, err := c.request(ctx, method, address, body)
	if c.isOAuth && statusOf(err) == http.StatusUnauthorized {
		// A token may be revoked before its time.
		if _, had := c.tokens.LoadAndDelete(c.sync.Name); had {
			reply, err = c.request(ctx, method, address, body)
		}
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("there was no answer within %s", callTimeout)
	case err != nil || result == nil:
		return err
	}
	var envelope struct{ Result json.RawMessage }
	if json.Unmarshal(reply, &envelope) != nil || json.Unmarshal(envelope.Result, result) != nil {
		return fmt.Errorf("the reply is not that of ServiceNow's API: %s", c.quote(string(reply)))
	}
	return nil
}

func (c *client) request(ctx context.Context, method, address string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "cmpd")
	if err := c.signIn(request); err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // the outer error repeats the URL
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	switch {
	case response.StatusCode/100 != 2:
		return nil, c.statusError(response, reply)
	case err != nil:
		return nil, fmt.Errorf("reading the reply: %w", err)
	case len(reply) > maxReply:
		return nil, fmt.Errorf("the reply is larger than %d MB", maxReply>>20)
	}
	return reply, nil
}

func (c *client) signIn(request *http.Request) error {
	if c.isOAuth {
		token, err := c.token(request.Context())
		if err != nil {
			return err
		}
		token.SetAuthHeader(request)
	} else {
		request.SetBasicAuth(c.credential.Reveal("username"), c.credential.Reveal("password"))
	}
	_, secret, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	c.secrets.Add(secret)
	return nil
}

// accessToken is a token, with a digest of the instance and the client that it is for.
type accessToken struct {
	*oauth2.Token
	of [sha256.Size]byte
}

func (c *client) token(ctx context.Context) (*oauth2.Token, error) {
	config := clientcredentials.Config{
		ClientID: c.credential.Reveal("client_id"), ClientSecret: c.credential.Reveal("client_secret"),
		TokenURL: c.sync.address() + "/oauth_token.do", AuthStyle: oauth2.AuthStyleInParams,
		Scopes: strings.Fields(c.credential.Reveal("scope")),
	}
	of := sha256.Sum256([]byte(jsonval.Text(config)))
	kept, _ := c.tokens.Load(c.sync.Name)
	if token, ok := kept.(accessToken); ok && token.of == of && token.Valid() {
		return token.Token, nil
	}
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, c.http))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		err = c.statusError(refused.Response, refused.Body)
	}
	switch {
	case statusOf(err) == http.StatusTooManyRequests:
		return nil, err
	case err != nil:
		// It is not wrapped, since its status says nothing of the call that the token was for.
		return nil, errors.New("asking for an OAuth token: " + c.quote(err.Error()))
	}
	c.tokens.Store(c.sync.Name, accessToken{token, of})
	return token, nil
}
