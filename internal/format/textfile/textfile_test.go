package textfile

import "testing"

func TestWhatEditorsSaveBecomesPlainText(t *testing.T) {
	for name, saved := range map[string]string{
		"UTF-8":                      "é\n",
		"UTF-8 with a mark and CRLF": "\xef\xbb\xbfé\r\n",
		"UTF-16, little-endian":      "\xff\xfe\xe9\x00\r\x00\n\x00",
		"UTF-16, big-endian":         "\xfe\xff\x00\xe9\x00\n",
	} {
		if got := string(Clean([]byte(saved))); got != "é\n" {
			t.Errorf("%s became %q", name, got)
		}
	}
}
