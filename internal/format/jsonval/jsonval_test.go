package jsonval

import "testing"

func TestALargeNumberKeepsItsDigits(t *testing.T) {
	const text = `{"id":9007199254740993,"note":"a<b","size":1.10}`
	value, err := Decode([]byte(text))
	if err != nil || Text(value) != text {
		t.Fatalf("it came back as %s, %v", Text(value), err)
	}
	if got := Text(ForScript(value)); got != `{"id":"9007199254740993","note":"a<b","size":1.10}` {
		t.Errorf("a script gets %s", got)
	}
}

func TestTextAfterTheValueIsRefused(t *testing.T) {
	if _, err := Decode([]byte(`{} {}`)); err == nil {
		t.Error("two values passed for one")
	}
}

func TestAPathLeadsThroughObjectsAndLists(t *testing.T) {
	value, _ := Decode([]byte(`{"disks":[{"size":8}]}`))
	for path, want := range map[string]string{
		"disks.0.size": "8", "disks.1.size": "", "disks.-1": "", "disks.0.size.x": "",
	} {
		if got := Text(At(value, path)); got != want {
			t.Errorf("%s is %q, want %q", path, got, want)
		}
	}
}

func TestOverlayLeavesItsArgumentsAlone(t *testing.T) {
	base := map[string]any{"a": "1", "b": "1"}
	if got := Text(Overlay(base, map[string]any{"b": "2"})); got != `{"a":"1","b":"2"}` || base["b"] != "1" {
		t.Errorf("it gave %s, and left %v", got, base)
	}
}

func TestShortenCutsNoCharacterInHalf(t *testing.T) {
	if got := Shorten("aéé", 2); got != "a… (3 more bytes)" {
		t.Errorf("it gave %q", got)
	}
}
