// Package awsprices makes a price list from the offer files of AWS's public price list. It holds only the prices that
// it keeps, however large a file is.
package awsprices

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"cmpd/internal/costs"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/money"
	"cmpd/internal/platform/fault"
)

// Importer gathers the prices of several files.
type Importer struct {
	// Regions are those to keep; all if there are none. System is the operating system of instances, such as Linux.
	Regions []string
	System  string

	currency string
	// prices has nil where the files give several.
	prices    map[charge]*money.Amount
	published []string
	// found counts the prices of the file that is being read, in any region.
	found int
	// systems are those that some instance has a price with.
	systems map[string]bool
}

// offer is what a file says of itself.
type offer struct{ code, published string }

// Read takes in one offer file, as JSON or CSV.
func (im *Importer) Read(file io.Reader) error {
	if im.prices == nil {
		im.prices, im.systems = map[charge]*money.Amount{}, map[string]bool{}
	}
	in := bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), 64<<10)
	start, err := in.Peek(256)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	read := im.readCSV
	if strings.HasPrefix(strings.TrimSpace(string(start)), "{") {
		read = im.readJSON
	}
	im.found = 0
	about, err := read(&entryLimit{Reader: in})
	if err != nil {
		return err
	} else if im.found == 0 {
		return errors.New("it has no on-demand price of an instance, a volume, a database, a NAT gateway or a load " +
			"balancer with a region's code: give a current offer file of AmazonEC2, AmazonRDS or AWSELB")
	}
	im.published = append(im.published, strings.TrimSpace(about.code+" "+about.published))
	return nil
}

// mostInEntry bounds a row or a product, so that a lost quote can't draw the rest of a file into memory.
const mostInEntry = 4 << 20

// entryLimit fails once more than that has been read since the last entry.
type entryLimit struct {
	io.Reader
	sinceEntry int
}

func (l *entryLimit) Read(into []byte) (int, error) {
	if l.sinceEntry > mostInEntry {
		return 0, fmt.Errorf("an entry is longer than %d MB, which none of AWS's is", mostInEntry>>20)
	}
	n, err := l.Reader.Read(into[:min(len(into), 64<<10)])
	l.sinceEntry += n
	return n, err
}

// rate is one price of a product.
type rate struct{ unit, amount, currency string }

func (im *Importer) add(c charge, r rate) error {
	unit := strings.ToLower(r.unit)
	if c.isByGB && unit != "gb-mo" && unit != "gb-month" || !c.isByGB && unit != "hrs" && unit != "hours" {
		return nil
	}
	amount, err := money.Parse(r.amount)
	if err != nil {
		return fmt.Errorf("the price %q is not a number such as 0.08", jsonval.Shorten(r.amount, 40))
	}
	if im.currency = cmp.Or(im.currency, strings.Clone(r.currency)); r.currency != im.currency || r.currency == "" {
		return fmt.Errorf("a price is in %q and others in %q, and a list has one currency", r.currency, im.currency)
	}
	im.found++
	// AWS writes 0 for some instance types that it doesn't sell on demand.
	if amount.IsZero() || len(im.Regions) > 0 && !slices.Contains(im.Regions, c.region) {
		return nil
	}
	if earlier, isKnown := im.prices[c]; !isKnown {
		im.prices[c] = &amount
	} else if earlier != nil && !earlier.Equal(amount.Decimal) {
		im.prices[c] = nil
	}
	return nil
}

// List gives what has been read. The warnings name what it has left without a price.
func (im *Importer) List(name string) (list *costs.PriceList, warnings []string, err error) {
	list = &costs.PriceList{Currency: im.currency, Priority: -1, Header: defs.Header{
		Kind: costs.Kind, Name: name, Description: fmt.Sprintf("On-demand prices, with %s on instances, from %s.",
			im.System, strings.Join(slices.Compact(slices.Sorted(slices.Values(im.published))), ", ")),
	}}
	regions, prices := map[string]bool{}, maps.Clone(im.prices)
	var unclear []string
	for c, amount := range im.prices {
		regions[c.region] = true
		if c.class == database {
			prices[anyStorage(c.region)] = nil
		}
		if amount == nil {
			unclear = append(unclear, strings.TrimSpace(c.region+" "+c.class+" "+c.query))
		}
	}
	if err := im.checkChoices(regions); err != nil {
		return nil, nil, err
	}
	for _, c := range slices.SortedFunc(maps.Keys(prices), compareCharges) {
		list.Prices = append(list.Prices, c.price(prices[c]))
	}
	if slices.Sort(unclear); len(unclear) > 0 {
		warnings = []string{"these have several prices, and are left unpriced: " + fault.Some(unclear, 5)}
	}
	return list, warnings, nil
}

func (im *Importer) checkChoices(regions map[string]bool) error {
	if len(im.systems) > 0 && !im.systems[strings.ToLower(im.System)] {
		return fmt.Errorf("no instance has a price with %q: the files have %s",
			im.System, strings.Join(defs.Keys(im.systems), ", "))
	}
	for _, region := range im.Regions {
		if !regions[region] {
			return fmt.Errorf("the files have no price in the region %q", region)
		}
	}
	if len(regions) == 0 {
		return errors.New("the files have no price above 0")
	}
	return nil
}

// WriteYAML writes a list with one price on each line.
func WriteYAML(out io.Writer, list *costs.PriceList) {
	fmt.Fprintf(out, "kind: %s\nname: %s\ndescription: %s\ncurrency: %s\npriority: %d\nprices:\n", list.Kind,
		jsonval.Quote(list.Name), jsonval.Quote(list.Description), jsonval.Quote(list.Currency), list.Priority)
	for _, price := range list.Prices {
		fields := []string{"class: " + price.Class, "location: " + jsonval.Quote(price.Location)}
		if price.Query != "" {
			fields = append(fields, "query: "+jsonval.Quote(price.Query))
		}
		if price.Extra != "" {
			fields = append(fields, "extra: "+price.Extra)
		}
		switch {
		case price.Unpriced:
			fields = append(fields, "unpriced: true")
		case price.Hourly != nil:
			fields = append(fields, "hourly: "+price.Hourly.String())
		default:
			fields = append(fields, "per: "+price.Per, "monthly: "+price.Monthly.String())
		}
		if price.Without != "" {
			fields = append(fields, "without: "+jsonval.Quote(price.Without))
		}
		fmt.Fprintf(out, "  - {%s}\n", strings.Join(fields, ", "))
	}
}
