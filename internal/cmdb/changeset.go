package cmdb

// edge is a relation between CIs that may not be stored yet.
type edge struct {
	parent       *node
	relationType string
	child        *node
	// givenBy names the CI or stack that gave it, and may take it back. It is empty for one that stays.
	givenBy string
}

// changeSet is CIs and relations that are written together.
type changeSet struct {
	schema Schema
	nodes  []*node
	edges  []edge
	// givers are those whose relations are all among edges.
	givers []string
	// named has the CIs of the references that give only a name.
	named map[namedKey]*node
	// mentions has, by the id of a CI, all that it is to have.
	mentions map[string]map[string]string
}

func (set *changeSet) changes() []Change {
	changes := []Change{}
	for _, n := range set.nodes {
		if n.changed() {
			changes = append(changes, n.change())
		}
	}
	return changes
}
