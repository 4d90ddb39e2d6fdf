package policy

import (
	"context"
	"slices"
	"strings"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/platform/postgres"
)

// mappedInFirstRelease are the aws_ types that had a class of their own in release 0.1.
var mappedInFirstRelease = strings.Fields(`
	autoscaling_group db_instance dynamodb_table ebs_volume efs_file_system eip eks_cluster elasticache_cluster
	iam_role iam_user instance key_pair lambda_function lb lb_target_group nat_gateway network_interface rds_cluster
	resourcegroups_group route53_record route53_zone route_table s3_bucket security_group sns_topic sqs_queue subnet
	vpc`)

// counted is what a limit counts: the CIs of some classes, and those of some resource types whatever their class.
type counted struct{ classes, types []string }

func (c counted) has(class, resourceType string) bool {
	return slices.Contains(c.classes, class) || slices.Contains(c.types, resourceType)
}

// countedBy keeps in a limit on cmp_resource the types that cmpd has given a class since release 0.1, so that an
// upgrade loosens no quota. A type with a mapping of the user's own is where they have put it.
func (s *Service) countedBy(ctx context.Context, db postgres.DB, schema cmdb.Schema, limit Limit) (counted, error) {
	classes := slices.DeleteFunc(defs.Keys(schema), func(class string) bool { return !schema.IsA(class, limit.Class) })
	if limit.Class != cmdb.ResourceClass {
		return counted{classes: classes}, nil
	}
	shipped, err := s.scripts.Mappings.OnlyShipped(ctx, db)
	return counted{classes: classes, types: slices.DeleteFunc(shipped, func(resourceType string) bool {
		name, isAWS := strings.CutPrefix(resourceType, "aws_")
		return !isAWS || slices.Contains(mappedInFirstRelease, name)
	})}, err
}
