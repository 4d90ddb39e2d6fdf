package power

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"cmpd/internal/platform/awsapi"
)

// kind is how one kind of machine is read and switched.
type kind struct {
	resourceTypes []string
	service       awsapi.Service
	// noun follows Stop and Start in the name of an action. Describe is the action whose answer has the status at a
	// path.
	noun, describe, statusPath string
	// argument takes the machine's id. An RDS database is described by its ARN, which no other account's can have.
	argument string
	// states has the CI's state for each status that lasts, and broken those from which nothing leads on.
	states map[string]string
	broken string
}

var (
	instances = &kind{
		resourceTypes: []string{"aws_instance", "AWS::EC2::Instance"},
		service:       awsapi.Service{Name: "ec2", Setting: "EC2", Version: "2016-11-15"},
		noun:          "Instances", describe: "DescribeInstances", argument: "InstanceId.1",
		statusPath: "reservationSet/item/instancesSet/item/instanceState/name",
		states:     map[string]string{"running": "on", "stopped": "off"},
		broken:     "shutting-down terminated",
	}
	databases = &kind{
		resourceTypes: []string{"aws_db_instance", "AWS::RDS::DBInstance"},
		service:       awsapi.Service{Name: "rds", Setting: "RDS", Version: "2014-10-31"},
		noun:          "DBInstance", describe: "DescribeDBInstances", argument: "DBInstanceIdentifier",
		statusPath: "DescribeDBInstancesResult/DBInstances/DBInstance/DBInstanceStatus",
		states:     map[string]string{"available": "on", "stopped": "off"},
		broken: "deleting failed storage-full restore-error " +
			"inaccessible-encryption-credentials insufficient-capacity",
	}
)

func (k *kind) status(ctx context.Context, m machine) (string, error) {
	answer, err := m.route.Query(ctx, m.key, k.service, k.describe, url.Values{k.argument: {m.id}})
	return answer.At(k.statusPath), err
}

// naming gives the arguments of a stop or a start, which take a database's name from the end of its ARN.
func (k *kind) naming(id string) url.Values {
	return url.Values{k.argument: {id[strings.LastIndexByte(id, ':')+1:]}}
}

func (k *kind) isBroken(status string) bool {
	return status == "" || strings.HasPrefix(status, "incompatible-") ||
		slices.Contains(strings.Fields(k.broken), status)
}
