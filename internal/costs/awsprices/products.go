package awsprices

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"

	"cmpd/internal/costs"
	"cmpd/internal/format/money"
)

// product gives an attribute by its fieldName; empty if the product lacks it.
type product func(name string) string

// fieldName is the same for JSON's preInstalledSw and the column Pre Installed S/W.
func fieldName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// charge is a price without its amount.
type charge struct {
	region, class, query, extra string
	// without is what AWS charges besides, for merely having such a resource.
	without string
	// isByGB is set for one by the GB and month. The others are by the hour.
	isByGB bool
	// generality puts it after the charges that it would hide.
	generality int
}

func compareCharges(a, b charge) int {
	return cmp.Or(cmp.Compare(a.region, b.region), cmp.Compare(a.class, b.class), cmp.Compare(a.extra, b.extra),
		cmp.Compare(a.generality, b.generality), cmp.Compare(a.query, b.query))
}

// price takes nil for no amount.
func (c charge) price(amount *money.Amount) costs.Price {
	price := costs.Price{Class: c.class, Location: c.region, Query: c.query, Extra: c.extra, Unpriced: amount == nil}
	switch {
	case amount == nil:
	case c.isByGB:
		price.Per, price.Monthly, price.Without = "size_gb", amount, c.without
	default:
		price.Hourly, price.Without = amount, c.without
	}
	return price
}

const database = "cloud_database"

var (
	// engines are those whose price needs no licence model, with the names that a CI has for them.
	engines = map[string]string{
		"MySQL": "mysql", "PostgreSQL": "postgres", "MariaDB": "mariadb",
		"Aurora MySQL": "aurora-mysql", "Aurora PostgreSQL": "aurora-postgresql",
	}
	// A CloudFormation template leaves out what is false.
	deployments  = map[string]string{"Single-AZ": "multi_az!=true", "Multi-AZ": "multi_az=true"}
	storageTypes = map[string]string{
		"General Purpose": "gp2", "General Purpose-GP3": "gp3", "Provisioned IOPS": "io1",
		"Provisioned IOPS-IO2": "io2", "Magnetic": "standard",
	}
	// besidesSize is for the types of storage whose speed is paid apart.
	besidesSize = map[string]string{"io1": "its IOPS", "io2": "its IOPS", "gp3": "any extra IOPS or throughput"}
	balancers   = map[string]string{
		// A CloudFormation template may leave out the usual type.
		"Load Balancer-Application": "type=application^NQtypeISEMPTY^resource_type=" +
			"AWS::ElasticLoadBalancingV2::LoadBalancer",
		"Load Balancer-Network": "type=network",
		"Load Balancer-Gateway": "type=gateway",
		"Load Balancer":         "resource_typeINaws_elb,AWS::ElasticLoadBalancing::LoadBalancer",
	}
	// A usage type starts with its region's abbreviation, such as EU or USE2, in all regions but the first.
	natHours      = regexp.MustCompile(`^(EU-|[A-Z]+\d+-)?NatGateway-Hours$`)
	balancerHours = regexp.MustCompile(`^(EU-|[A-Z]+\d+-)?LoadBalancerUsage$`)
	// plainWord has nothing that a query would read as its own syntax.
	plainWord = regexp.MustCompile(`^[\w.-]+$`)
)

// withStorage holds of the databases that pay for a volume. Aurora pays for what it uses, which no CI tells.
const withStorage = "engineINmysql,postgres,mariadb"

// anyStorage is the last storage charge of a region, which has no amount: a database whose storage has no price
// would otherwise be priced as if that were free.
func anyStorage(region string) charge {
	return charge{region: region, class: database, query: withStorage, extra: "storage", generality: 2}
}

// chargeOf says which CIs a product is the price of. Ok is false for a product that is left out.
func (im *Importer) chargeOf(p product) (c charge, ok bool) {
	// Local Zones and Outposts have their parent's code, or one that no datacenter has.
	if place := p("locationtype"); place != "AWS Region" && place != "" || !plainWord.MatchString(p("regioncode")) {
		return charge{}, false
	}
	switch family := p("productfamily"); family {
	case "Compute Instance", "Compute Instance (bare metal)":
		c = charge{class: "vm_instance", query: "instance_type=" + p("instancetype"), without: "its root volume"}
		ok = im.isPlainInstance(p)
	case "Storage":
		c = charge{class: "storage_volume", query: "storage_type=" + p("volumeapiname"), isByGB: true}
		c.without = besidesSize[p("volumeapiname")]
		ok = plainWord.MatchString(p("volumeapiname")) && strings.Contains(p("usagetype"), "EBS:VolumeUsage")
	case "Database Instance":
		c, ok = databaseInstance(p)
	case "Database Storage":
		c, ok = databaseStorage(p)
	case "NAT Gateway":
		c, ok = charge{class: "nat_gateway"}, natHours.MatchString(p("usagetype"))
	default:
		c = charge{class: "cloud_load_balancer", query: balancers[family]}
		ok = c.query != "" && balancerHours.MatchString(p("usagetype"))
	}
	c.region = strings.Clone(p("regioncode")) // or it would keep its whole row in memory
	return c, ok
}

// isPlainInstance holds of a shared machine that runs, with no software or licence besides its operating system.
func (im *Importer) isPlainInstance(p product) bool {
	isOrLacks := func(name, value string) bool { return p(name) == value || p(name) == "" }
	if p("tenancy") != "Shared" || !isOrLacks("capacitystatus", "Used") || !isOrLacks("preinstalledsw", "NA") ||
		!isOrLacks("marketoption", "OnDemand") || p("licensemodel") == "Bring your own license" ||
		!plainWord.MatchString(p("instancetype")) {
		return false
	}
	im.systems[strings.ToLower(p("operatingsystem"))] = true
	return strings.EqualFold(p("operatingsystem"), im.System)
}

func databaseInstance(p product) (charge, bool) {
	engine, deployment := engines[p("databaseengine")], deployments[p("deploymentoption")]
	c := charge{class: database, query: "instance_type=" + p("instancetype") + "^engine=" + engine}
	if strings.HasPrefix(engine, "aurora") {
		c.without = "its storage, or the higher rate of I/O-Optimized"
	} else {
		c.query += "^" + deployment
	}
	return c, engine != "" && deployment != "" &&
		plainWord.MatchString(p("instancetype")) && !strings.Contains(p("usagetype"), "IOOptimized")
}

func databaseStorage(p product) (charge, bool) {
	storage, deployment := storageTypes[p("volumetype")], deployments[p("deploymentoption")]
	c := charge{class: database, extra: "storage", isByGB: true, without: besidesSize[storage]}
	engine := engines[p("databaseengine")]
	switch {
	case p("databaseengine") == "Any":
		c.query, c.generality = withStorage, 1
	case engine != "" && !strings.HasPrefix(engine, "aurora"):
		c.query = "engine=" + engine
	default:
		return c, false
	}
	c.query += "^storage_type=" + storage + "^" + deployment
	return c, storage != "" && deployment != ""
}
