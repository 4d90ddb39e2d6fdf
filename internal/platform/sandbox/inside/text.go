package inside

// These stand in for those of package strings, which Go initializes only after some thirty others.

func hasPrefix(text, prefix string) bool {
	return len(text) >= len(prefix) && text[:len(prefix)] == prefix
}

func cut(text, separator string) (before, after string, found bool) {
	for i := range len(text) {
		if hasPrefix(text[i:], separator) {
			return text[:i], text[i+len(separator):], true
		}
	}
	return text, "", false
}

func split(text, separator string) (parts []string) {
	for found := true; found; {
		var part string
		part, text, found = cut(text, separator)
		parts = append(parts, part)
	}
	return parts
}
