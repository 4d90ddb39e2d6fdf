package cmdbsync

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"cmpd/internal/cmdb"
	"cmpd/internal/format/jsonval"
)

// copyOf is what the instance has of a CI, and what it last refused.
type copyOf struct {
	ID         string            `json:"ci_id"`
	RemoteID   string            `json:"remote_id"`
	SentClass  string            `json:"sent_class"`
	SentHost   string            `json:"sent_host"`
	SentValues map[string]string `json:"sent_values"`
	// Again has it sent even if it is unchanged.
	Again   bool   `json:"again"`
	Refusal string `json:"refusal"`
	// RefusedDigest is that of the version that was refused, which is not sent a second time.
	RefusedDigest string `json:"refused_digest"`
}

// surroundings are what other rows say of a CI.
type surroundings struct {
	Host   string
	IsHost bool
	// OriginKey is set for a CI that one of the skipped sources has made: it is that source's key of it.
	OriginKey string
	// IsSuperseded is set for a retired CI that the instance can't tell from its successor, which it would retire.
	IsSuperseded bool
}

// entry is a CI while a batch works on it.
type entry struct {
	copyOf
	surroundings
	// ci is nil if it has been deleted.
	ci *cmdb.CI
	// isDue is false for one that is here only since another needs it.
	isDue bool
	// hasFailed is set once the instance has refused it in this batch, and isUnusable if even a mention was refused.
	hasFailed, isUnusable bool
	// isSuspect is set for one that is tried by itself, since a payload failed that it went along with.
	isSuspect bool
}

func (e *entry) isLive() bool { return e.ci != nil && !e.ci.Retired }

func (e *entry) name() string {
	if e.ci == nil {
		return e.SentValues[nameField]
	}
	return e.ci.Name
}

// isForeign reports whether the CI is only a copy of one that a skipped source has.
func (e *entry) isForeign() bool {
	return e.OriginKey != "" && e.ci != nil && e.ci.StackID == "" && e.ci.ResourceType == ""
}

// version is a CI as the instance should have it.
type version struct {
	Class  string
	Values map[string]string
	// Awaited has the references to CIs that have no sys_id yet, as cmpd's ids by field.
	Awaited map[string]string
}

func (v version) digest() string {
	sum := sha256.Sum256([]byte(jsonval.Text(v)))
	return hex.EncodeToString(sum[:16])
}

// isSkipped reports whether an attribute's value came from a source to which it is not to go back.
func (b *batch) isSkipped(e *entry, attribute string) bool {
	from := e.ci.Sources[attribute]
	tool, isTool := strings.CutPrefix(from, cmdb.FromTool)
	return isTool && slices.Contains(b.sync.skippedSources(), tool) || e.isForeign() && from == cmdb.FromOrder
}

// version leaves out what is empty. All is text, as the API wants it.
func (b *batch) version(e *entry) version {
	v := version{Class: e.SentClass, Values: map[string]string{}, Awaited: map[string]string{}}
	if e.ci == nil {
		maps.Copy(v.Values, e.SentValues)
		v.Values[b.sync.field("install_status")], v.Values[b.sync.field("operational_status")] = "7", "6"
		delete(v.Values, "")
		return v
	}
	v.Class = b.sync.table(e.ci.Class)
	if !b.isSkipped(e, nameField) {
		v.Values[nameField] = e.ci.Name
	}
	if !e.isForeign() {
		v.Values[objectIDField] = e.ci.ObjectID
	}
	for attribute, value := range e.ci.Attributes {
		field, text := b.sync.field(attribute), jsonval.Text(value)
		column := b.schema.ColumnFor(e.ci.Class, attribute, value)
		switch other := b.entries[text]; {
		case field == "" || b.isSkipped(e, attribute):
		case column.Type == "" && other != nil:
			// It is a reference that no class has a field for. Its relation says the same.
		case column.Type != cmdb.Reference:
			v.Values[field] = text
		case other == nil || !b.isInScope(other):
		case other.RemoteID != "":
			v.Values[field] = other.RemoteID
		default:
			v.Awaited[field] = other.ID
		}
	}
	maps.DeleteFunc(v.Values, func(_, value string) bool { return value == "" })
	return v
}

// isInScope includes a host that has gone along with a CI of the sync's classes.
func (b *batch) isInScope(e *entry) bool {
	if e.ci == nil {
		return e.RemoteID != ""
	}
	return b.sync.covers(b.schema, e.ci.Class) || e.IsHost && (e.RemoteID != "" || e.Refusal != "")
}

// isRefused reports whether the instance has refused the CI as it is now.
func (b *batch) isRefused(e *entry) bool {
	return e.hasFailed || e.Refusal != "" && !e.Again && e.RefusedDigest == b.version(e).digest()
}

// hasNews reports whether the instance lacks something of the CI, and may take it.
func (b *batch) hasNews(e *entry) bool {
	if e.IsSuperseded || b.isRefused(e) {
		return false
	}
	v := b.version(e)
	for _, id := range v.Awaited {
		if b.canMention(b.entries[id]) {
			return true
		}
	}
	if e.isForeign() && len(v.Values)+len(e.SentValues) == 0 {
		return false
	}
	return e.Again || e.RemoteID == "" || v.Class != e.SentClass || !maps.Equal(v.Values, e.SentValues)
}

// obstacle gives the CI itself, or the host of it, that can't be in a payload; nil if there is none.
func (b *batch) obstacle(e *entry) *entry {
	for seen := map[*entry]bool{}; e != nil && !seen[e]; e = b.entries[e.Host] {
		if seen[e] = true; e.isUnusable || e.RemoteID == "" && b.isRefused(e) {
			return e
		}
	}
	return nil
}

// canMention reports whether a relation or a reference may lead to the CI. One that the instance lacks goes along
// then. But a live one never goes with retirements, one of which may be of its predecessor.
func (b *batch) canMention(e *entry) bool {
	if e == nil || !b.isInScope(e) || e.IsSuperseded || b.obstacle(e) != nil {
		return false
	}
	if b.isRetiring {
		return e.RemoteID != "" || e.isDue
	}
	return e.RemoteID != "" || e.isLive()
}
