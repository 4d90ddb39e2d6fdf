package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"cmpd/internal/format/jsonval"
)

const ipamToken = "ipam-token-canary"

// service is a REST service on loopback, which notes each request.
type service struct {
	*httptest.Server
	mu       sync.Mutex
	requests []string
	// scripted answers the next requests whose method and path start with a key, in turn.
	scripted map[string][]http.HandlerFunc
}

func newService(t *testing.T, usual http.Handler) *service {
	s := &service{scripted: map[string][]http.HandlerFunc{}}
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

func (s *service) next(start string, handlers ...http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scripted[start] = append(s.scripted[start], handlers...)
}

// took gives the requests since it was last asked.
func (s *service) took() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := strings.Join(s.requests, "; ")
	s.requests = nil
	return lines
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// held answers once release is closed, and closes reached when the request has come.
func held(reached chan<- struct{}, release <-chan struct{}, then http.HandlerFunc) http.HandlerFunc {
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

// useIPAM applies examples/ipam, with an IPAM whose nth reservation is rN, of the address 10.0.0.N.
func (s *server) useIPAM() *service {
	var mu sync.Mutex
	count, routes := 0, http.NewServeMux()
	routes.HandleFunc("POST /api/subnets/{subnet}/reservations", func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		count++
		answer(201, fmt.Sprintf(`{"id": "r%d", "address": "10.0.0.%[1]d"}`, count))(w, r)
	})
	routes.Handle("DELETE /api/reservations/{id}", answer(204, ""))
	ipam := newService(s.t.(*testing.T), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+ipamToken {
			answer(401, "who are you?")(w, r)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	dir := s.t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../examples/ipam")); err != nil {
		s.t.Fatal(err)
	}
	rewrite(s.t, dir, "ipam.yaml", strings.Replace(string(must(os.ReadFile(dir+"/ipam.yaml"))), "https://ipam.example.com", ipam.URL, 1))
	s.clientEnv["IPAM_TOKEN"] = ipamToken
	s.cli("apply", "-f", dir)
	return ipam
}

// editSteps changes the steps of one operation of the example's block.
func (s *server) editSteps(operation int, edit func(steps []any) []any) {
	s.t.Helper()
	block := s.get("/resource-blocks/IPAM%20Datacenter")
	at := block.at(fmt.Sprintf("interfaces.0.operations.%d", operation)).any.(object)
	at["steps"] = edit(at["steps"].([]any))
	s.expect(200, "PUT /resource-blocks/IPAM%20Datacenter", block.any)
}

// gate defines the script Gate, which fails unless it is open.
func (s *server) gate(open bool) object {
	s.script("Gate", "step", fmt.Sprintf(`function execute() { if (!%t) throw new Error('the gate is shut'); }`, open))
	return object{"name": "gate", "script": "Gate"}
}

// stepStatuses gives each step's name and status, and its undo's.
func stepStatuses(order value) string {
	var all []string
	for _, step := range order.list("steps") {
		all = append(all, strings.TrimSpace(step.text("name")+" "+step.text("status")+" "+step.text("undo.status")))
	}
	return strings.Join(all, ", ")
}

// echo answers with all that it was sent.
func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := jsonval.Decode(must(io.ReadAll(r.Body)))
	_, _ = io.WriteString(w, jsonval.Text(object{"uri": r.RequestURI, "query": r.URL.Query(), "headers": r.Header, "body": body}))
}
