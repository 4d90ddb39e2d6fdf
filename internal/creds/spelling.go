package creds

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"cmpd/internal/defs"
)

var (
	awsAccountID = regexp.MustCompile(`^\d{12}$`)
	notDigits    = regexp.MustCompile(`\D`)
	// oneWordRegions are the providers whose locations have no spaces. Azure has West Europe, and vSphere any name.
	oneWordRegions = []string{"aws", "google", "ibm"}
)

// checkSpelling reports an id or a location that the account's cloud is known not to have.
func (a *Account) checkSpelling(c *defs.Checker, mapping *Mapping) {
	stored, ok := c.Previous.(*Account)
	if !ok || stored.Cloud != a.Cloud {
		stored = &Account{}
	}
	if slices.Contains(mapping.Provider, awsType) && !a.hasNoSignIn() {
		a.checkAWSID(c, stored)
	}
	isOneWord := slices.ContainsFunc(mapping.Provider, func(name string) bool {
		return slices.Contains(oneWordRegions, name)
	})
	if !isOneWord && !slices.Contains(mapping.Provider, "azurerm") {
		return
	}
	for i, location := range a.Locations {
		if strings.ContainsAny(location, ",;") || isOneWord && strings.ContainsFunc(location, unicode.IsSpace) {
			c.AddOrWarn(slices.Contains(stored.Locations, location), fmt.Sprintf("locations[%d]", i),
				"%q is not one location: list them one by one, with commas between them", location)
		}
	}
}

// checkAWSID refuses an id as AWS's console shows it. Of any other it only warns, since the account can still run
// the templates that don't use AWS.
func (a *Account) checkAWSID(c *defs.Checker, stored *Account) {
	switch digits := notDigits.ReplaceAllString(a.AccountID, ""); {
	case a.AccountID == "" || awsAccountID.MatchString(a.AccountID):
	case awsAccountID.MatchString(digits):
		c.AddOrWarn(stored.AccountID == a.AccountID, "account_id",
			"an AWS account's id is 12 digits and nothing else: write %s", digits)
	default:
		c.Warn("account_id: an AWS account's id is 12 digits, so an order that uses AWS will fail in this account")
	}
}
