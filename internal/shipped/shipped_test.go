package shipped

import (
	"testing"

	"cmpd/internal/format/jsonval"
)

func TestEachDefinitionIsShippedOnceUnderAKindAndAName(t *testing.T) {
	documents, err := Documents()
	if err != nil || len(documents) == 0 {
		t.Fatalf("%d documents, %v", len(documents), err)
	}
	files := map[[2]string]string{}
	for _, document := range documents {
		kind, name := jsonval.Text(jsonval.At(document.Value, "kind")), jsonval.Text(jsonval.At(document.Value, "name"))
		if kind == "" || name == "" {
			t.Errorf("%s has a definition of the kind %q and the name %q", document.File, kind, name)
		}
		// The later one would take the place of the earlier, and nothing would say so.
		key := [2]string{kind, name}
		if earlier, twice := files[key]; twice {
			t.Errorf("%s %s is in %s, and again in %s", kind, name, earlier, document.File)
		}
		files[key] = document.File
	}
}
