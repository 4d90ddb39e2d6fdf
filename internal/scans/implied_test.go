package scans_test

import (
	"fmt"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestWhatComesWithAStacksResourceIsNotUnowned(t *testing.T) {
	s := Start(t)
	s.Publish("one", FakeTemplate(t, "---\nresources: [{name: one, input: as ordered}]"))
	rita := s.User("rita", "requester")
	rita.Order("one", "a", nil, "succeeded")
	things(s, 1)
	// The volumes come first by their type's name, and still wait for their instances.
	s.Estate.PutPart("local", "aws_instance", "i-1", "thing", "thing-0001")
	s.Estate.PutPart("local", "aws_ebs_volume", "vol-1", "aws_instance", "i-1")
	s.Estate.Put("local", "aws_instance", "i-2", nil)
	s.Estate.PutPart("local", "aws_ebs_volume", "vol-2", "aws_instance", "i-2")
	Equal(t, tally(s.Scan("local")), "succeeded, found 5, unowned 2, new 2")
	Equal(t, s.CIs("unowned=true", "name"), `["i-2","vol-2"]`)
	whole, instance, volume := ci(s, "thing-0001"), ci(s, "i-1"), ci(s, "vol-1")
	Equal(t, instance.Text("attributes.part_of"), whole.Text("id"))
	Equal(t, volume.Text("attributes.part_of"), instance.Text("id"))
	Contains(t, fmt.Sprint(s.Relations(volume)), "vm_instance Contains::Contained by storage_volume")
	Equal(t, tally(s.Scan("local")), "succeeded, found 5, unowned 2")
	Equal(t, history(s, volume), `["created by scan of local"]`)

	rita.Expect(404, "GET /cis/"+instance.Text("id"), nil)
	Contains(t, s.Send("POST /adoptions", Object{"stack": "b", "cis": []string{"vol-1"}}).Body, "comes and goes with")
	preview := s.Operate("a", Object{"operation": "DeleteStack", "preview": true}, "succeeded")
	Equal(t, len(preview.List("impact")), "0")

	s.Estate.Remove("local", "aws_ebs_volume", "vol-1")
	Equal(t, tally(s.Scan("local")), "succeeded, found 4, unowned 2, retired 1")
	s.Operate("a", Object{"operation": "AbandonStack"}, "succeeded")
	Equal(t, tally(s.Scan("local")), "succeeded, found 4, unowned 4, new 2")
	Equal(t, s.CIs("unowned=true&query=part_ofISEMPTY", "object_id"), `["i-1","i-2","thing-0001","vol-2"]`)
}

func TestAClustersMemberIsADatabaseThatDependsOnIt(t *testing.T) {
	s := Start(t)
	s.Estate.Put("local", "aws_rds_cluster", "main", Object{"arn": "arn:main", "cluster_identifier": "main"})
	s.Estate.Put("local", "aws_rds_cluster_instance", "one", Object{"arn": "arn:one", "cluster_identifier": "main"})
	s.Scan("local")
	Contains(t, fmt.Sprint(s.Relations(ci(s, "arn:one"))), "cloud_database Depends on::Used by cloud_database")
	first := fmt.Sprint(history(s, ci(s, "arn:one")))
	s.Scan("local")
	Equal(t, fmt.Sprint(history(s, ci(s, "arn:one"))), first)
}
