package servertest

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"cmpd/internal/format/jsonval"
)

// Service is a REST service on loopback, which notes each request.
type Service struct {
	*httptest.Server
	mu       sync.Mutex
	requests []string
	// scripted answers the next requests whose method and path start with a key, in turn.
	scripted map[string][]http.HandlerFunc
}

// NewService starts one, which answers as usual unless Next has said otherwise.
func NewService(t testing.TB, usual http.Handler) *Service {
	s := &Service{scripted: map[string][]http.HandlerFunc{}}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		line, handler := r.Method+" "+r.RequestURI, usual
		s.mu.Lock()
		s.requests = append(s.requests, line)
		for start, queue := range s.scripted {
			if strings.HasPrefix(line, start) && len(queue) > 0 {
				handler, s.scripted[start] = queue[0], queue[1:]
				break
			}
		}
		s.mu.Unlock()
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

// Next queues answers for the next requests whose method and path start so.
func (s *Service) Next(start string, handlers ...http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scripted[start] = append(s.scripted[start], handlers...)
}

// Took gives the requests since it was last asked.
func (s *Service) Took() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := strings.Join(s.requests, "; ")
	s.requests = nil
	return lines
}

// Answer gives a handler that always answers the same.
func Answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// Held answers once release is closed, and closes reached when the request has come.
func Held(reached chan<- struct{}, release <-chan struct{}, then http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		close(reached)
		select {
		case <-release:
			then(w, r)
		case <-r.Context().Done():
		}
	}
}

// Echo answers with all that it was sent.
func Echo(w http.ResponseWriter, r *http.Request) {
	body, _ := jsonval.Decode(Must(io.ReadAll(r.Body)))
	_, _ = io.WriteString(w,
		jsonval.Text(Object{"uri": r.RequestURI, "query": r.URL.Query(), "headers": r.Header, "body": body}))
}

// TooManyRequests answers 429, and asks for a pause of 30 seconds.
func TooManyRequests(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Retry-After", "30")
	w.WriteHeader(http.StatusTooManyRequests)
}

// TLSServer starts an HTTPS server that ends with the test.
func TLSServer(t testing.TB, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// Certificate gives a TLS server's certificate, as PEM.
func Certificate(server *httptest.Server) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

// Inbox keeps what has been received, by its path or its recipient.
type Inbox struct {
	mu   sync.Mutex
	kept map[string][]Response
}

// Put keeps one message.
func (b *Inbox) Put(key string, header http.Header, content io.Reader) {
	body := Must(io.ReadAll(content))
	decoded, _ := jsonval.Decode(body)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.kept == nil {
		b.kept = map[string][]Response{}
	}
	b.kept[key] = append(b.kept[key], Response{Value: ValueOf(decoded), Header: header, Body: string(body)})
}

func (b *Inbox) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	b.Put(r.URL.Path, r.Header, r.Body)
}

// Await waits until at least count messages have come for a key, and gives them.
func (b *Inbox) Await(t testing.TB, key string, count int) (got []Response) {
	t.Helper()
	Eventually(t, key+" is told", func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		got = slices.Clone(b.kept[key])
		return len(got) >= count
	})
	return got
}
