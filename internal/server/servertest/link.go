package servertest

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
)

// Link is the network between an agent and its server. Its URL stays the same when the server is started again.
type Link struct {
	*httptest.Server
	isCut  atomic.Bool
	target atomic.Pointer[url.URL]

	mu sync.Mutex
	// loses says of a request whether the answer to it is lost.
	loses func(*http.Request) bool
}

// NewLink makes one that leads to the server.
func (s *Server) NewLink() *Link {
	link := &Link{}
	link.Follow(s)
	proxy := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(link.target.Load()) },
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	link.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if link.isCut.Load() {
			panic(http.ErrAbortHandler)
		}
		if link.losesAnswerTo(r) {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	s.T.Cleanup(func() {
		link.Cut()
		link.Close()
	})
	return link
}

// Follow makes it lead to where a server now listens.
func (l *Link) Follow(s *Server) { l.target.Store(Must(url.Parse(s.URL))) }

// Cut breaks each connection, and lets no request through until Mend.
func (l *Link) Cut() {
	l.isCut.Store(true)
	l.CloseClientConnections()
}

// Mend ends a Cut.
func (l *Link) Mend() { l.isCut.Store(false) }

// LoseAnswers lets the requests for which loses holds reach the server, and drops their answers.
func (l *Link) LoseAnswers(loses func(*http.Request) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.loses = loses
}

func (l *Link) losesAnswerTo(r *http.Request) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.loses != nil && l.loses(r)
}
