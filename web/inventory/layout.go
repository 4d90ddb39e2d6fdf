package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/cmdb"
	"cmpd/web/ui"
)

// The measures of a picture, in pixels.
const (
	nodeWidth, nodeHeight = 176, 52
	gapAcross, gapDown    = 48, 14
	margin                = 12
)

// picture is boxes in columns, each to the right of all that it needs.
type picture struct {
	label         string
	nodes         []*node
	edges         []edge
	width, height int
	// leftOut is set if there were more CIs than it shows.
	leftOut bool
}

// box is what a node shows. Its name is for the pointer, and its text for the eye.
type box struct {
	id, name, text, caption, icon, url string
	drifted, tainted                   bool
}

type node struct {
	box
	x, y, column int
	// tone is current for the CI that the picture is about, and affected for what depends on that.
	tone  string
	needs []*node
}

type edge struct {
	from, to *node
	relation string
}

func (e edge) path() string {
	x1, y1, x2, y2 := e.from.x, e.from.y+nodeHeight/2, e.to.x+nodeWidth+2, e.to.y+nodeHeight/2
	return fmt.Sprintf("M%d %dC%d %d %d %d %d %d", x1, y1, x1-gapAcross/2, y1, x2+gapAcross*2/3, y2, x2, y2)
}

func draw(label string, cis []*cmdb.CI, relations []cmdb.Relation) *picture {
	p, byID := &picture{label: label}, map[string]*node{}
	for _, ci := range cis {
		byID[ci.ID] = p.add(box{
			id: ci.ID, name: strings.TrimSpace(ci.Name + " " + ci.ObjectID), caption: kind(ci),
			icon: classIcon(ci.Class),
			text: strings.Replace(ci.Name, ci.ResourceType+".", "", min(1, len(ci.ResourceType))),
			url:  ui.Path("cmdb", ci.ID), drifted: ci.Drifted, tainted: ci.Attributes["tainted"] == true,
		})
	}
	for _, relation := range relations {
		dependant, needed := relation.Ends()
		p.connect(byID[dependant], byID[needed], reads(relation, dependant))
	}
	p.layOut()
	return p
}

func (p *picture) add(b box) *node {
	p.nodes = append(p.nodes, &node{box: b, column: -1})
	return p.nodes[len(p.nodes)-1]
}

// connect takes nil for a node that is not in the picture.
func (p *picture) connect(from, to *node, relation string) {
	if from != nil && to != nil && from != to {
		from.needs, p.edges = append(from.needs, to), append(p.edges, edge{from, to, relation})
	}
}

func (p *picture) layOut() {
	var columns [][]*node
	for _, n := range p.nodes {
		for n.place() >= len(columns) {
			columns = append(columns, nil)
		}
		columns[n.column] = append(columns[n.column], n)
	}
	// A line to what is needed by way of another would only run behind that one.
	p.edges = slices.DeleteFunc(p.edges, func(e edge) bool {
		return slices.ContainsFunc(e.from.needs, func(other *node) bool {
			return other != e.to && other.reaches(e.to, map[*node]bool{e.from: true})
		})
	})
	if len(p.edges) == 0 {
		columns = slices.Collect(slices.Chunk(p.nodes, max(1, (len(p.nodes)+3)/4)))
	}
	p.arrange(columns)
}

// place gives a node its column. In a cycle, the one that is met again counts as the first.
func (n *node) place() int {
	if n.column < 0 {
		n.column = 0
		column := 0
		for _, other := range n.needs {
			column = max(column, other.place()+1)
		}
		n.column = column
	}
	return n.column
}

func (n *node) reaches(target *node, seen map[*node]bool) bool {
	if seen[n] {
		return false
	}
	seen[n] = true
	return n == target || slices.ContainsFunc(n.needs, func(other *node) bool { return other.reaches(target, seen) })
}

// arrange orders each column by the height of what it needs, which keeps most lines from crossing.
func (p *picture) arrange(columns [][]*node) {
	tallest := 0
	for _, column := range columns {
		tallest = max(tallest, len(column))
	}
	pull := func(n *node) (sum int) {
		for _, other := range n.needs {
			sum += other.y
		}
		return sum / max(1, len(n.needs))
	}
	for i, column := range columns {
		slices.SortStableFunc(column, func(a, b *node) int {
			return cmp.Or(cmp.Compare(pull(a), pull(b)), cmp.Compare(a.name, b.name))
		})
		for j, n := range column {
			n.x, n.y = margin+i*(nodeWidth+gapAcross), margin+(2*j+tallest-len(column))*(nodeHeight+gapDown)/2
		}
	}
	p.width = 2*margin + len(columns)*(nodeWidth+gapAcross) - gapAcross
	p.height = 2*margin + tallest*(nodeHeight+gapDown) - gapDown
}

// reads gives a relation in the words that hold from one of its ends.
func reads(relation cmdb.Relation, from string) string {
	forward, backward, _ := strings.Cut(relation.Type, "::")
	if from == relation.Parent {
		return forward
	}
	return cmp.Or(backward, forward)
}

// fit keeps the end of a long name, where addresses and ids differ.
func fit(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most/3]) + "…" + string(runes[len(runes)-(most-most/3-1):])
	}
	return text
}
