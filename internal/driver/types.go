package driver

// Kind is a kind of type.
type Kind string

// The kinds.
const (
	Any    Kind = "any"
	String Kind = "string"
	Number Kind = "number"
	Bool   Kind = "bool"
	List   Kind = "list"
	SetOf  Kind = "set"
	Map    Kind = "map"
	Tuple  Kind = "tuple"
	Object Kind = "object"
)

// Type is a variable's type.
type Type struct {
	Kind Kind
	// Element is for a list, set or map.
	Element *Type
	// Members are an object's attributes in the author's order, or a tuple's items.
	Members []Member
}

// Member is one attribute of an object, or one item of a tuple.
type Member struct {
	Name     string
	Type     *Type
	Optional bool
	Default  any
}

// IsList reports whether it is a list or a set.
func (t *Type) IsList() bool { return t.Kind == List || t.Kind == SetOf }

// Item gives the type of an item of a list, set or tuple.
func (t *Type) Item(i int) *Type {
	switch {
	case t.Element != nil:
		return t.Element
	case t.Kind == Tuple && i < len(t.Members):
		return t.Members[i].Type
	}
	return anyType
}

var anyType = &Type{Kind: Any}
