package inventory

import (
	"github.com/a-h/templ"

	"cmpd/internal/environments"
	"cmpd/web/ui"
)

// Part is one of a blueprint or an environment, as a picture shows it.
type Part struct {
	Name, Caption, URL string
	// Tone is one of those of a badge.
	Tone  string
	Needs []string
}

// PartsPicture draws parts, each to the right of those that it needs. It goes straight into a card.
func PartsPicture(label string, parts []Part) templ.Component {
	p, byName := &picture{label: label}, map[string]*node{}
	for _, part := range parts {
		byName[part.Name] = p.add(box{
			id: part.Name, name: part.Name, text: part.Name, caption: part.Caption, icon: "stack", url: part.URL,
		})
		byName[part.Name].tone = part.Tone
	}
	for _, part := range parts {
		for _, needed := range part.Needs {
			p.connect(byName[part.Name], byName[needed], "Needs")
		}
	}
	p.layOut()
	return drawing(p)
}

// BlueprintPicture is PartsPicture for all that a blueprint may have.
func BlueprintPicture(b *environments.Blueprint) templ.Component {
	parts := make([]Part, len(b.Parts))
	for i, part := range b.Parts {
		parts[i] = Part{Name: part.Name, Caption: part.Item, URL: ui.Path("catalog", part.Item), Needs: b.Needs(part)}
		if part.When != "" {
			parts[i].Caption = "Optional · " + part.Item
		}
	}
	return PartsPicture("The blueprint's parts", parts)
}
