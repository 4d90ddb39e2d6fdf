package processors

import (
	"regexp"
	"slices"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
)

// fewInstances is how many instances of a block one object is taken to need, where nothing says which of them it does.
const fewInstances = 20

// instanceKey is an index in an address. Dependencies name blocks, and have none.
var instanceKey = regexp.MustCompile(`\[(\d+|"(\\.|[^"\\])*")\]`)

// block is the instances of one resource block, as indexes into the objects.
type block struct {
	all          []int
	byID, byKeys map[string][]int
	dependencies map[string]bool
}

func keysOf(address string) string { return jsonval.Text(instanceKey.FindAllString(address, -1)) }

func indexBlocks(objects []driver.Resource) map[string]*block {
	blocks := map[string]*block{}
	for i, object := range objects {
		name := instanceKey.ReplaceAllString(object.Address, "")
		if blocks[name] == nil {
			blocks[name] = &block{byID: map[string][]int{}, byKeys: map[string][]int{}, dependencies: map[string]bool{}}
		}
		b, keys := blocks[name], keysOf(object.Address)
		b.all, b.byKeys[keys] = append(b.all, i), append(b.byKeys[keys], i)
		for _, id := range []string{object.ID, jsonval.Text(object.Attributes["arn"])} {
			if id != "" {
				b.byID[id] = append(b.byID[id], i)
			}
		}
		for _, dependency := range object.DependsOn {
			b.dependencies[dependency] = true
		}
	}
	return blocks
}

// directNeeds gives, for each object, the indexes of those that it directly depends on. The state lists
// whole blocks, and indirect ones too, so that two blocks of 1,000 instances would make a million pairs.
func directNeeds(objects []driver.Resource) [][]int {
	blocks := indexBlocks(objects)
	needs := make([][]int, len(objects))
	for i, object := range objects {
		for _, name := range object.DependsOn {
			indirect := slices.ContainsFunc(object.DependsOn, func(other string) bool {
				return blocks[other] != nil && other != name && blocks[other].dependencies[name]
			})
			if b := blocks[name]; b != nil && !indirect {
				needs[i] = append(needs[i], b.neededBy(object)...)
			}
		}
	}
	return needs
}

// neededBy picks the instances whose id the object holds, else that with its own key, else all of a few.
func (b *block) neededBy(object driver.Resource) (picked []int) {
	if len(b.all) == 1 {
		return b.all
	}
	jsonval.Walk(object.Attributes, func(leaf any) {
		if text, ok := leaf.(string); ok && len(b.byID[text]) == 1 {
			picked = append(picked, b.byID[text]...)
		}
	})
	if picked == nil {
		picked = slices.Clone(b.byKeys[keysOf(object.Address)])
	}
	if picked == nil && len(b.all) <= fewInstances {
		return b.all
	}
	slices.Sort(picked)
	return slices.Compact(picked)
}
