package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

// tab is Chromium with one tab. Any error on its console fails the test.
type tab struct {
	t   *testing.T
	s   *Server
	ctx context.Context
}

// A refusal that a page shows to its user is no error, though Chromium logs each. Nor is it one that the server
// cuts a log's stream once its reader has signed out.
var expectedRefusal = regexp.MustCompile(`status of (403|404|409|412|422) |(ERR_INCOMPLETE_CHUNKED_ENCODING|status of 401 .*) \S+/log\?`)

func newTab(s *Server) *tab {
	t := s.T.(*testing.T)
	// Debian's script of this name on PATH would leave the browser running when it is killed.
	program, err := exec.LookPath("/usr/lib/chromium/chromium-headless-shell")
	if err != nil {
		program, err = exec.LookPath("chromium")
	}
	if err != nil {
		t.Fatal("chromium is missing: scripts/test installs it")
	}
	// Every name but loopback's is unknown, so that the browser itself calls nobody.
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithErrorf(func(string, ...any) {}))
	var mu sync.Mutex
	var errors []string
	chromedp.ListenTarget(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			errors = append(errors, e.ExceptionDetails.Error())
		case *runtime.EventConsoleAPICalled:
			if e.Type == runtime.APITypeError {
				errors = append(errors, jsonval.Text(e.Args))
			}
		case *log.EventEntryAdded:
			if e.Entry.Level == log.LevelError &&
				(!expectedRefusal.MatchString(e.Entry.Text+" "+e.Entry.URL) || strings.Contains(e.Entry.URL, "/static/")) {
				errors = append(errors, e.Entry.Text+" "+e.Entry.URL)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		mu.Lock()
		defer mu.Unlock()
		for _, text := range errors {
			t.Errorf("on the console: %s", text)
		}
	})
	if err := chromedp.Run(ctx, emulation.SetFocusEmulationEnabled(true)); err != nil {
		t.Fatal(err)
	}
	b := &tab{t, s, ctx}
	b.resize(1280, "light")
	return b
}

// signIn makes a user with a password, or gives admin one, and signs in as them through the form.
func (b *tab) signIn(name, roles string, groups ...string) {
	b.t.Helper()
	b.s.User(name, roles, groups...)
	b.s.Apply(fmt.Sprintf("{kind: User, name: %s, roles: [%s], groups: [%s], password: %s}", name, roles,
		strings.Join(groups, ", "), Password))
	b.open("/sign-in")
	b.fill("User name", name)
	b.fill("Password", Password)
	b.click("Sign in")
	b.until(`location.pathname !== "/sign-in"`)
}

func (b *tab) run(actions ...chromedp.Action) error {
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	return chromedp.Run(ctx, actions...)
}

func (b *tab) do(actions ...chromedp.Action) {
	b.t.Helper()
	if err := b.run(actions...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) resize(width int64, scheme string) {
	b.do(chromedp.EmulateViewport(width, 860),
		emulation.SetEmulatedMedia().WithFeatures([]*emulation.MediaFeature{{Name: "prefers-color-scheme",
			Value: scheme}}))
}

func (b *tab) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.s.URL + path))
}

func evaluate(script string, into any) chromedp.Action {
	return chromedp.Evaluate(script, into,
		func(p *runtime.EvaluateParams) *runtime.EvaluateParams { return p.WithAwaitPromise(true) })
}

// eval gives the value of an expression, as text.
func (b *tab) eval(script string) string {
	b.t.Helper()
	var result any
	b.do(evaluate("Promise.resolve("+script+").then(value => value ?? '')", &result))
	return jsonval.Text(result)
}

// until waits until an expression is true of a page that has loaded.
func (b *tab) until(script string) {
	b.t.Helper()
	for deadline := time.Now().Add(90 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		var holds bool
		if b.run(evaluate(`document.readyState === "complete" && !!(`+script+`)`, &holds)) == nil && holds {
			return
		}
		if time.Now().After(deadline) || b.t.Failed() {
			b.t.Fatalf("gave up waiting for %s\nat %s:\n%s", script[max(0, len(script)-200):], b.eval("location.href"),
				jsonval.Shorten(b.text(), 3000))
		}
	}
}

func (b *tab) text() string { return b.eval("document.body.innerText") }

// see waits until the page shows each of the texts.
func (b *tab) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until("document.body.innerText.includes(" + jsonval.Quote(text) + ")")
	}
}

// find keeps, as window.found, the first visible element whose name is this or, failing that, starts so. An open
// dialog hides the rest.
const find = `((selector, name) => {
	const nameOf = e => (e.getAttribute("aria-label") || e.labels?.[0]?.innerText || e.innerText || e.querySelector("text")?.textContent || "").trim();
	const all = [...(document.querySelector("dialog[open]") ?? document).querySelectorAll(selector)].filter(e => e.checkVisibility() && !e.disabled);
	all.sort((a, b) => !a.closest("main") - !b.closest("main"));
	return window.found = all.find(e => nameOf(e) === name) ?? all.find(e => nameOf(e).startsWith(name));
})(%q, %s)`

// click presses the button, link, fold or box of that name, from the keyboard.
func (b *tab) click(name string) {
	b.t.Helper()
	b.until(fmt.Sprintf(find, "button, a[href], summary, [type=checkbox], [type=radio]", jsonval.Quote(name)))
	key := b.eval(`(found.focus(), document.activeElement !== found ? "" : found.matches("input") ? " " : "\r")`)
	if key == "" {
		b.t.Fatalf("the keyboard can't reach %q", name)
	}
	b.do(chromedp.KeyEvent(key))
}

// fill sets the control with that label. For a choice, text is that of the option.
func (b *tab) fill(label, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(find, "input, textarea, select", jsonval.Quote(label)) +
		` && (!found.options || [...found.options].some(o => o.text.startsWith(` + jsonval.Quote(text) + `)))`)
	b.eval(`(text => {
		found.focus();
		const options = [...found.options ?? []];
		found.value = (options.find(o => o.text === text) ?? options.find(o => o.text.startsWith(text)))?.value ?? text;
		for (const type of ["input", "change"]) found.dispatchEvent(new Event(type, {bubbles: true}));
	})(` + jsonval.Quote(text) + `)`)
}

// inspect holds the page to axe-core, light and wide and then dark and narrow, where it must not scroll sideways.
// With CMPD_SCREENSHOTS set to a folder, it leaves a picture of each there.
func (b *tab) inspect(name string) {
	b.t.Helper()
	b.until("true")
	if b.eval("!!window.axe") == "false" {
		b.do(evaluate(string(Must(os.ReadFile(tool(b.t, "axe/node_modules/axe-core/axe.min.js")))), nil))
	}
	defer b.resize(1280, "light")
	for _, view := range []struct {
		width  int64
		scheme string
	}{{1280, "light"}, {360, "dark"}} {
		b.resize(view.width, view.scheme)
		if findings := b.eval(`axe.run({resultTypes: ["violations"], preload: false}).then(result => result.violations
			.filter(v => ["serious", "critical"].includes(v.impact))
			.map(v => v.id + ": " + v.nodes.slice(0, 3).map(n => n.html.slice(0, 200) + " " + n.failureSummary).join("\n")).join("\n"))`); findings != "" {
			b.t.Errorf("%s at %d px: %s", name, view.width, findings)
		}
		if b.eval("document.documentElement.scrollWidth > innerWidth") == "true" {
			b.t.Errorf("%s scrolls sideways at %d px", name, view.width)
		}
		if dir := os.Getenv("CMPD_SCREENSHOTS"); dir != "" {
			var picture []byte
			b.eval("scrollTo(0, 0)")
			b.do(chromedp.FullScreenshot(&picture, 100))
			Rewrite(b.t, dir, filepath.Base(fmt.Sprintf("%s-%d.png", name, view.width)), string(picture))
		}
	}
}
