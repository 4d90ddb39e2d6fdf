package servertest

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"

	"cmpd/internal/format/jsonval"
)

// User makes a user and their groups, and gives the server as they reach it, over REST and with the CLI.
func (s *Server) User(name, roles string, groups ...string) *Server {
	s.T.Helper()
	yaml := fmt.Sprintf("{kind: User, name: %s, roles: [%s], groups: [%s]}", name, roles, strings.Join(groups, ", "))
	for _, group := range groups {
		if s.Send("GET /groups/"+group, nil).Status == 404 {
			yaml += "\n---\n{kind: Group, name: " + group + "}"
		}
	}
	s.Apply(yaml)
	return s.With(s.Expect(201, "POST /users/"+name+"/tokens", nil).Text("token"))
}

// With gives the server as the holder of a token reaches it.
func (s *Server) With(token string) *Server {
	as := &Server{T: s.T, URL: s.URL, Dir: s.Dir, DatabaseURL: s.DatabaseURL, ClientEnv: maps.Clone(s.ClientEnv)}
	as.Cloud, as.isProcess = s.Cloud, s.isProcess
	as.ClientEnv["CMPD_TOKEN"] = token
	return as
}

// DanasPassword is the password that WithDana sets.
const DanasPassword = "correct horse battery"

// WithDana stores the requester dana, with a password.
func (s *Server) WithDana() {
	s.Apply("{kind: User, name: dana, roles: [requester], password: " + DanasPassword + "}")
}

// Login signs in with a password.
func (s *Server) Login(user, password string, headers ...string) Response {
	s.T.Helper()
	return s.Send("POST /login", Object{"user": user, "password": password}, append(headers, "Authorization", "")...)
}

// Password is that of each user whom PageReader makes.
const Password = "the password of the tests"

// PageReader signs a user in, and gives a function that reads a page as they would get it, without a browser.
func (s *Server) PageReader(name, roles string, groups ...string) func(path string) (int, string) {
	s.User(name, roles, groups...)
	s.Apply(fmt.Sprintf("{kind: User, name: %s, roles: [%s], groups: [%s], password: %s}", name, roles,
		strings.Join(groups, ", "), Password))
	client := &http.Client{Jar: Must(cookiejar.New(nil))}
	read := func(reply *http.Response, err error) (int, string) {
		if err != nil {
			s.T.Fatal(err)
		}
		defer reply.Body.Close()
		return reply.StatusCode, string(Must(io.ReadAll(reply.Body)))
	}
	form := url.Values{"name": {name}, "password": {Password}}
	read(client.PostForm(s.URL+"/sign-in", form)) //nolint:bodyclose // read closes it
	return func(path string) (int, string) {
		return read(client.Get(s.URL + path)) //nolint:bodyclose // read closes it
	}
}

// Browser keeps cookies, and follows no redirect.
type Browser struct{ *http.Client }

// NewBrowser gives one with no cookies.
func NewBrowser() Browser {
	return Browser{&http.Client{Jar: Must(cookiejar.New(nil)),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
}

// Do sends a request, with a form as its body. Headers are names and values in turn.
func (b Browser) Do(method, address, body string, headers ...string) Response {
	request := Must(http.NewRequest(method, address, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	reply, err := b.Client.Do(request)
	if err != nil {
		panic(err)
	}
	defer reply.Body.Close()
	text := Must(io.ReadAll(reply.Body))
	decoded, _ := jsonval.Decode(text)
	return Response{ValueOf(decoded), reply.StatusCode, reply.Header, string(text)}
}

// Me asks who is signed in.
func (b Browser) Me(s *Server) Response { return b.Do("GET", s.URL+"/api/v1/me", "") }

// FirstLink matches the link by which admin first signs in, and captures its code.
var FirstLink = regexp.MustCompile(`/auth/first\?code=(\w+)`)
