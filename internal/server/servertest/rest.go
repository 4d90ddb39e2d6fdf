package servertest

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"strings"
	"sync"

	"cmpd/internal/format/jsonval"
)

// Response is a reply, with its body both as text and as JSON.
type Response struct {
	Value
	Status int
	Header http.Header
	Body   string
}

// Send makes a request. A body of text or bytes goes as it is. Headers are names and values in turn.
func (s *Server) Send(spec string, body any, headers ...string) Response {
	s.T.Helper()
	method, path, _ := strings.Cut(spec, " ")
	if strings.HasPrefix(path, "/") {
		path = "api/v1" + path
	}
	data, ok := body.([]byte)
	if !ok {
		data = []byte(jsonval.Text(body))
	}
	request := Must(http.NewRequest(method, s.URL+"/"+path, bytes.NewReader(data)))
	request.Header.Set("Authorization", "Bearer "+cmp.Or(s.ClientEnv["CMPD_TOKEN"], Token))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		s.T.Fatalf("%s: %v", spec, err)
	}
	defer reply.Body.Close()
	text := Must(io.ReadAll(reply.Body))
	s.Replies.add(string(text))
	decoded, _ := jsonval.Decode(text)
	return Response{ValueOf(decoded), reply.StatusCode, reply.Header, string(text)}
}

// Expect makes a request that must give the status, and a reply with each of the parts.
func (s *Server) Expect(status int, spec string, body any, parts ...string) Response {
	s.T.Helper()
	reply := s.Send(spec, body)
	if reply.Status != status {
		s.T.Fatalf("%s gave %d, want %d: %s", spec, reply.Status, status, jsonval.Shorten(reply.Body, 2000))
	}
	Contains(s.T, strings.ReplaceAll(reply.Body, `\"`, `"`), parts...)
	return reply
}

// Get reads a path that must give 200.
func (s *Server) Get(path string) Value {
	s.T.Helper()
	return s.Expect(200, "GET "+path, nil).Value
}

// Now makes a request below /api/now that must give the status, and an error in ServiceNow's shape.
func (s *Server) Now(status int, spec string, body any, parts ...string) Response {
	s.T.Helper()
	reply := s.Expect(status, strings.Replace(spec, " /", " api/now/", 1), body, parts...)
	if status >= 400 &&
		(reply.Text("status") != "failure" || reply.Text("error.message") == "" || reply.Text("error.detail") == "") {
		s.T.Errorf("%s gave an error of another shape: %s", spec, reply.Body)
	}
	return reply
}

// Record makes a record through the Table API, and gives its sys_id.
func (s *Server) Record(table string, values Object) string {
	s.T.Helper()
	return s.Now(201, "POST /table/"+table, values).Text("result.sys_id")
}

// Names gives the names of the records that a list has, in its order.
func (r Response) Names() string {
	var names []string
	for _, record := range r.List("result") {
		names = append(names, record.Text("name"))
	}
	return strings.Join(names, " ")
}

// Transcript collects text, from several goroutines at once.
type Transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *Transcript) add(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text.WriteString(text)
}

func (t *Transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// Reset forgets what has been collected.
func (t *Transcript) Reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text.Reset()
}

// Metrics gives the lines of a scrape that are the same on every server and at every moment.
func (s *Server) Metrics() string {
	var lines []string
	for line := range strings.Lines(s.Expect(200, "GET metrics", nil).Body) {
		if strings.HasPrefix(line, "cmpd_") && !strings.Contains(line, "oldest") && !strings.Contains(line, "_sum{") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "")
}

// Measures fails unless a scrape has each of the lines, after cmpd_.
func (s *Server) Measures(lines ...string) {
	s.T.Helper()
	scrape := s.Metrics()
	for _, line := range lines {
		Contains(s.T, scrape, "cmpd_"+line+"\n")
	}
}
