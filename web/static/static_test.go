package static

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

func get(path string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	Serve(reply, httptest.NewRequest(http.MethodGet, path, nil))
	return reply
}

func TestOnlyAFileWithTodaysDigestMayBeKept(t *testing.T) {
	const name = "designer.css"
	today, other := get(URL(name)), get("/static/000000000000/"+name)
	if today.Code != 200 || !strings.Contains(today.Header().Get("Cache-Control"), "immutable") {
		t.Errorf("today's address gave %d with %v", today.Code, today.Header())
	}
	if other.Body.String() != today.Body.String() || other.Header().Get("Cache-Control") != "" {
		t.Errorf("another release's address gave %d with %v", other.Code, other.Header())
	}
}

func TestWhatIsNotEmbeddedIsNotFound(t *testing.T) {
	for _, name := range []string{"nothing.js", "static.go", ""} {
		if code := get(URL(name)).Code; code != 404 {
			t.Errorf("%q gave %d", name, code)
		}
	}
}

func TestEachScriptThatAnotherImportsIsServed(t *testing.T) {
	scripts, _ := fs.Glob(files, "*.js") // the pattern is good
	imports := 0
	for _, script := range scripts {
		for _, match := range regexp.MustCompile(`from "\./([^"]+)"`).FindAllStringSubmatch(get(URL(script)).Body.String(), -1) {
			imports++
			if get(URL(match[1])).Code != 200 {
				t.Errorf("%s imports %s, which is not served", script, match[1])
			}
		}
	}
	if imports == 0 {
		t.Error("no import was found")
	}
}
