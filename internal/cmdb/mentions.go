package cmdb

import (
	"maps"
	"regexp"
	"strings"
	"unicode"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
)

// A mention is an id that a resource holds in any attribute, whether or not a mapping reads that. It makes no relation,
// since what it names may have no CI yet, or one in another account. A plan's impact looks mentions up by name.

const (
	// mostMentions are kept of one resource.
	mostMentions = 1000
	// An id has between shortestID and longestID bytes.
	shortestID, longestID = 10, 500
)

// onlyDescribe has the attributes whose ids say what a resource is or is about, and not what it needs.
var onlyDescribe = map[string]bool{
	"id": true, "arn": true, "self_link": true, "description": true, "Description": true,
	"tags": true, "tags_all": true, "tag": true, "Tags": true,
	"labels": true, "effective_labels": true, "terraform_labels": true,
}

// commonWord matches the regions, zones and times that would otherwise pass for ids.
var commonWord = regexp.MustCompile(`^([a-z]{2}(-[a-z]+)+-\d[a-z]?$|\d{4}-\d\d-\d\dT)`)

// Mentions gives the ids in a resource's attributes, each with the first attribute that has it.
func Mentions(attributes map[string]any) map[string]string {
	found := map[string]string{}
	for _, attribute := range defs.Keys(attributes) {
		if onlyDescribe[attribute] {
			continue
		}
		for _, id := range IDsIn(attributes[attribute]) {
			if _, known := found[id]; !known && len(found) < mostMentions {
				found[id] = postgres.Text(attribute)
			}
		}
	}
	return found
}

// IDsIn lists the ids that stand anywhere in a value, also within a longer text such as a policy or a script.
func IDsIn(value any) (ids []string) {
	jsonval.Walk(value, func(leaf any) {
		text, _ := leaf.(string)
		for word := range strings.FieldsFuncSeq(text, endsID) {
			for _, name := range []string{word, wholeOf(word)} {
				if id := AsID(name); id != "" {
					ids = append(ids, id)
				}
			}
		}
	})
	return ids
}

func endsID(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./:@+", r)
}

// wholeOf gives the bucket of an object's ARN, and the host of an address.
func wholeOf(word string) string {
	if strings.HasPrefix(word, "arn:") {
		bucket, _, _ := strings.Cut(word, "/")
		if !strings.Contains(bucket, ":s3:::") {
			return ""
		}
		return bucket
	}
	if _, rest, isURL := strings.Cut(word, "://"); isURL {
		word = rest
	}
	word, _, _ = strings.Cut(word, "/")
	host, _, _ := strings.Cut(word[strings.LastIndex(word, "@")+1:], ":")
	return host
}

// AsID gives a name in the form in which it is mentioned. It is empty for one that two things could have by chance,
// such as "default" or "logs".
func AsID(name string) string {
	name = strings.TrimRight(name, "./:*")
	if len(name) < shortestID || len(name) > longestID {
		return ""
	}
	// Azure ignores case, and Google's links end with the id.
	if lower := strings.ToLower(name); strings.HasPrefix(lower, "/subscriptions/") {
		return lower
	}
	if _, rest, isLink := strings.Cut(name, "/projects/"); isLink && strings.Contains(name, ".googleapis.com/") {
		name = "projects/" + rest
	}
	switch {
	case strings.HasPrefix(name, "arn:"), strings.HasPrefix(name, "projects/"):
	case !strings.ContainsFunc(name, unicode.IsDigit), !strings.ContainsFunc(name, unicode.IsLetter),
		commonWord.MatchString(name):
		return ""
	}
	return name
}

func (set *changeSet) setMentions(n *node, mentions map[string]string) {
	if set.mentions == nil {
		set.mentions = map[string]map[string]string{}
	}
	set.mentions[n.ID] = mentions
}

// noteMentions gives the stack's CIs the mentions of their resources, but for those of the stack's own things.
func (g *graph) noteMentions() {
	owned := g.owned()
	// Of a thing that no mapping identifies, the id may be that of another stack's whole.
	identified, inStack := map[string]bool{}, map[string]bool{}
	for _, n := range owned {
		for _, name := range []string{n.ObjectID, n.resourceID, jsonval.Text(n.Attributes["arn"])} {
			if id := AsID(name); id != "" && !g.schema.IsA(n.Class, PartClass) {
				inStack[id] = true
				identified[id] = identified[id] || n.identity != ""
			}
		}
	}
	resources := map[resourceKey]*Resource{}
	for i := range g.Resources {
		resources[g.Resources[i].key()] = &g.Resources[i]
	}
	for _, n := range owned {
		r := resources[n.resourceKey()]
		if r == nil {
			continue
		}
		foreign := maps.Clone(r.Mentions)
		maps.DeleteFunc(foreign, func(name, _ string) bool {
			return identified[name] || inStack[name] && name != AsID(r.ID)
		})
		g.setMentions(n, foreign)
	}
}
