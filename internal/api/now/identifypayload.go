package now

import (
	"cmp"
	"fmt"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/platform/fault"
)

const (
	maxSource    = 200
	maxNativeKey = 1000
)

type payload struct {
	Items     []payloadItem `json:"items"`
	Relations []struct {
		// These are pointers so that one left out is not taken for the first item.
		Parent   *int   `json:"parent"`
		Child    *int   `json:"child"`
		ParentID string `json:"parent_id"`
		ChildID  string `json:"child_id"`
		Type     string `json:"type"`
		// SourceInfo fills a table of ServiceNow's that cmpd lacks.
		SourceInfo map[string]any `json:"sys_rel_source_info"`
	} `json:"relations"`
	References []struct {
		Referenced   string `json:"referenced"`
		ReferencedBy string `json:"referencedBy"`
		Field        string `json:"referenceField"`
	} `json:"referenceItems"`
}

type payloadItem struct {
	ClassName string      `json:"className"`
	Values    cmdb.Record `json:"values"`
	// InternalID is the sender's own label. Lookup and Related are written by most senders, as empty lists.
	InternalID string `json:"internal_id"`
	Lookup     []any  `json:"lookup"`
	Related    []any  `json:"related"`
	SourceInfo struct {
		Name      string `json:"source_name"`
		NativeKey string `json:"source_native_key"`
		Feed      string `json:"source_feed"`
		Recency   string `json:"source_recency_timestamp"`
	} `json:"sys_object_source_info"`
	// Settings has two that hold anyway: cmpd never downgrades a class, and has no rules that restrict a change of it.
	Settings struct {
		WithoutUpgrade   bool `json:"updateWithoutUpgrade"`
		WithoutSwitch    bool `json:"updateWithoutSwitch"`
		WithoutDowngrade bool `json:"updateWithoutDowngrade"`
		SkipRules        bool `json:"skipReclassificationRestrictionRules"`
	} `json:"settings"`
}

func (item payloadItem) read(problems *fault.Problems, at, source string) cmdb.Item {
	if len(item.Lookup)+len(item.Related) > 0 {
		problems.Add(at, "lookup and related are not supported: send those records as items, with relations")
	}
	key := cmdb.SourceKey{Source: cmp.Or(item.SourceInfo.Name, source), NativeKey: item.SourceInfo.NativeKey}
	if len(item.SourceInfo.Name) > maxSource || len(key.NativeKey) > maxNativeKey {
		problems.Add(at+".sys_object_source_info", "source_name may have %d characters, and source_native_key %d",
			maxSource, maxNativeKey)
	}
	return cmdb.Item{
		Class: item.ClassName, Values: item.Values, Key: key,
		MayUpgrade: !item.Settings.WithoutUpgrade, MaySwitch: !item.Settings.WithoutSwitch,
	}
}

func readPayload(body map[string]any, source string) (out cmdb.Payload, err error) {
	var in payload
	var problems fault.Problems
	defs.Decode(&problems, "", body, &in)
	if in.Items == nil {
		problems.Add("items", "this is required")
	}
	labelled := map[string][]int{}
	for i, item := range in.Items {
		labelled[item.InternalID] = append(labelled[item.InternalID], i)
		out.Items = append(out.Items, item.read(&problems, fmt.Sprintf("items[%d]", i), source))
	}
	indexOf := func(at, label string) int {
		if label == "" || len(labelled[label]) != 1 {
			problems.Add(at, "this must be the internal_id of exactly one item")
			return 0
		}
		return labelled[label][0]
	}
	for i, r := range in.Relations {
		relation, at := cmdb.ItemRelation{Type: r.Type}, fmt.Sprintf("relations[%d]", i)
		switch {
		case r.Parent != nil && r.Child != nil:
			relation.Parent, relation.Child = *r.Parent, *r.Child
		case r.ParentID != "" && r.ChildID != "":
			relation.Parent, relation.Child = indexOf(at+".parent_id", r.ParentID), indexOf(at+".child_id", r.ChildID)
		default:
			problems.Add(at, "parent and child are required, as indexes into items, or else parent_id and child_id")
		}
		out.Relations = append(out.Relations, relation)
	}
	for i, r := range in.References {
		at := fmt.Sprintf("referenceItems[%d].", i)
		out.References = append(out.References, cmdb.ItemReference{
			From: indexOf(at+"referencedBy", r.ReferencedBy), To: indexOf(at+"referenced", r.Referenced),
			Attribute: r.Field,
		})
	}
	out.Source = source
	return out, problems.Err("the payload is not valid")
}
