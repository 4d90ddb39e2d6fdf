package api

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"cmpd/internal/agents"
	"cmpd/internal/executor/agent"
	"cmpd/internal/platform/fault"
)

// withAgents adds the routes that agents call. They take a pool's token, which no other route does.
func (r *routes) withAgents(others Handler) Handler {
	router := chi.NewRouter()
	router.NotFound(func(w http.ResponseWriter, _ *http.Request) {
		WriteProblem(w, http.StatusNotFound, "there is no such route for agents")
	})
	post := func(path string, answer func(agentRequest) (any, error)) {
		router.Post(agent.Prefix+path, func(w http.ResponseWriter, request *http.Request) {
			r.answerAgent(w, request, answer)
		})
	}
	post("/poll", func(in agentRequest) (any, error) {
		var hello agent.Hello
		if err := in.decode(maxSignInBody, &hello); err != nil {
			return nil, err
		}
		return r.Agents.Poll(in.Context(), in.caller, hello)
	})
	post("/runs/{id}/take",
		func(in agentRequest) (any, error) { return r.Agents.Take(in.Context(), in.caller, in.id()) })
	post("/runs/{id}/report", func(in agentRequest) (any, error) {
		return r.Agents.Report(in.Context(), in.caller, in.id(), func(report *agent.Report) error {
			return in.decode(agent.MaxReport, report)
		})
	})
	post("/calls/{id}/take", func(in agentRequest) (any, error) {
		return r.Agents.TakeCall(in.Context(), in.caller, in.id())
	})
	post("/calls/{id}/reply", func(in agentRequest) (any, error) {
		var answer agent.Reply
		if err := in.decode(2*agent.MaxCallBody, &answer); err != nil {
			return nil, err
		}
		return struct{}{}, r.Agents.Reply(in.Context(), in.caller, in.id(), answer)
	})
	return Handler{Routers: append(others.Routers, router),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if strings.HasPrefix(request.URL.Path, agent.Prefix+"/") {
				router.ServeHTTP(w, request)
			} else {
				others.ServeHTTP(w, request)
			}
		})}
}

type agentRequest struct {
	*http.Request
	caller agents.Caller
}

func (in agentRequest) id() string { return chi.URLParam(in.Request, "id") }

// decode takes fields that it does not know, which an agent of a later release may send.
func (in agentRequest) decode(limit int64, into any) error {
	data, err := (&Payload{in.Body, in.ContentLength}).bytes(limit)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fault.New(fault.Invalid, "this is not what an agent sends: %.200s", err)
	}
	return nil
}

func (r *routes) answerAgent(w http.ResponseWriter, request *http.Request, answer func(agentRequest) (any, error)) {
	_, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	caller, err := r.Agents.Authenticate(request.Context(), agents.Proof{
		Token: token, Key: request.Header.Get(agent.KeyHeader), Process: request.Header.Get(agent.ProcessHeader),
		Version: request.Header.Get(agent.VersionHeader), Address: r.Gate.Source(request),
	})
	if err != nil {
		// Failures count against the address, as those of users do.
		r.Gate.Open(r.refuse)(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			r.refuse(w, request, err)
		})).ServeHTTP(w, request)
		return
	}
	body, err := answer(agentRequest{request, caller})
	if err != nil {
		r.refuse(w, request, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(body) // the agent asks again
}
