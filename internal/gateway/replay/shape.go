package replay

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
)

const (
	maxFields = 2000
	maxDepth  = 16
	// anyKey stands for the keys that are data, such as identifiers and dates.
	anyKey = "*"
)

// fieldName is what a programmer would call a field. Any other key may be a user's data, and is never shown.
var fieldName = regexp.MustCompile(`^[@$_]{0,2}\pL[\pL_-]{0,47}(\d{1,3}[\pL_-]{0,24})?$`)

// Types is a set of JSON's types.
type Types uint8

// The types, in the order of typeNames.
const (
	Null Types = 1 << iota
	Boolean
	Number
	String
	List
	Object
)

var typeNames = []string{"null", "a boolean", "a number", "a string", "a list", "an object"}

func (t Types) String() string {
	var names []string
	for i, name := range typeNames {
		if t&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

// Shape is a JSON value without its content. All the items of a list share one, so their order and number do not matter.
type Shape struct {
	Types  Types
	Fields map[string]*Shape
	Items  *Shape
}

var errTooComplex = errors.New("too many fields")

// ShapeOf reads one JSON document.
func ShapeOf(body io.Reader) (*Shape, error) {
	r := shapeReader{Decoder: json.NewDecoder(body)}
	r.UseNumber() // a number that fits no float is still one
	shape := &Shape{}
	return shape, r.value(shape, 0)
}

type shapeReader struct {
	*json.Decoder
	fields int
}

func (r *shapeReader) value(into *Shape, depth int) error {
	if depth > maxDepth {
		return r.Decode(new(json.RawMessage))
	}
	token, err := r.Token()
	switch token := token.(type) {
	case nil:
		into.Types |= Null
	case bool:
		into.Types |= Boolean
	case json.Number:
		into.Types |= Number
	case string:
		into.Types |= String
	case json.Delim:
		return r.members(into, token, depth)
	}
	return err
}

func (r *shapeReader) members(into *Shape, opening json.Delim, depth int) error {
	next := r.field
	if opening == '[' {
		into.Types |= List
		next = item
	} else {
		into.Types |= Object
	}
	for r.More() {
		member, err := next(into)
		if err != nil {
			return err
		}
		if err := r.value(member, depth+1); err != nil {
			return err
		}
	}
	_, err := r.Token()
	return err
}

func item(of *Shape) (*Shape, error) {
	if of.Items == nil {
		of.Items = &Shape{}
	}
	return of.Items, nil
}

func (r *shapeReader) field(of *Shape) (*Shape, error) {
	token, err := r.Token()
	if err != nil {
		return nil, err
	}
	key, _ := token.(string)
	if of.Fields[key] == nil && !fieldName.MatchString(key) {
		key = anyKey
	}
	if of.Fields[key] == nil {
		r.fields++
		if r.fields > maxFields {
			return nil, errTooComplex
		}
		if of.Fields == nil {
			of.Fields = map[string]*Shape{}
		}
		of.Fields[key] = &Shape{}
	}
	return of.Fields[key], nil
}

// loss is a field of one shape that another lacks, or has with another type.
type loss struct {
	// field is a path such as "items[].price", or "" for the whole document.
	field string
	// now is empty if the field has gone.
	was, now Types
}

// losses lists what a client that knows the old shape would miss in the new. New fields are no loss, and
// neither is what an empty list or a null leaves unknown.
func losses(old, now *Shape, at string) (found []loss) {
	if old == nil || now == nil {
		return nil
	}
	if was := old.Types &^ Null; was != 0 && was&now.Types == 0 {
		return []loss{{at, was, now.Types}}
	}
	found = losses(old.Items, now.Items, at+"[]")
	if now.Types&Object == 0 {
		return found
	}
	for key, field := range old.Fields {
		path := strings.TrimPrefix(at+"."+key, ".")
		if now.Fields[key] == nil && key != anyKey {
			found = append(found, loss{field: path, was: field.Types})
		}
		found = append(found, losses(field, now.Fields[key], path)...)
	}
	slices.SortFunc(found, func(a, b loss) int { return strings.Compare(a.field, b.field) })
	return found
}
