package processors

import (
	"encoding/json"
	"regexp"
	"strconv"
)

// The names of machine sizes that hold their number of virtual CPUs.
var (
	awsSize = regexp.MustCompile(`^([a-z][a-z\d-]*)\.(?:metal-(\d+)xl|(\d*)xlarge|(nano|micro|small|medium|large))$`)
	// Azure's Standard_D4s_v5 and Standard_E8-2s_v5, Google's n2-standard-4 and n2-custom-4-8192, IBM's bx2-4x16.
	countedSize = regexp.MustCompile(
		`^(?i:standard_[a-z]+(?:\d+-)?(\d+).*)$` +
			`|^(?:\w+-)?(?:standard|highmem|highcpu|megamem|ultramem|custom)-(\d+)(?:-.*)?$` +
			`|^[a-z]x\d\w*-(\d+)x\d+.*$`)
	// In Azure's older series, such as Standard_DS3_v2, the number is no count.
	uncountedSize = regexp.MustCompile(`^(?i:standard_(a\d+|ds?\d+(-\d+)?(_v2)?|gs?\d(-\d+)?))$`)
	fixedSizes    = map[string]int{
		"t1.micro": 1, "t2.nano": 1, "t2.micro": 1, "t2.small": 1, "m1.small": 1, "e2-micro": 2, "e2-small": 2,
		"e2-medium": 2, "f1-micro": 1, "g1-small": 1,
	}
)

// vcpus reads the number of virtual CPUs off the name of a size.
func vcpus(value any, _ int) any {
	name, _ := value.(string)
	count := fixedSizes[name]
	switch aws, counted := awsSize.FindStringSubmatch(name), countedSize.FindStringSubmatch(name); {
	case count > 0:
	case aws != nil && aws[4] == "":
		times, _ := strconv.Atoi(aws[2] + aws[3])
		count = 4 * max(times, 1)
	case aws != nil && aws[4] == "medium" && aws[1][0] != 't':
		count = 1
	case aws != nil:
		count = 2
	case counted != nil && !uncountedSize.MatchString(name):
		count, _ = strconv.Atoi(counted[1] + counted[2] + counted[3])
	default:
		return nil
	}
	return json.Number(strconv.Itoa(count))
}
