package awsprices

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// mostAboveHeader bounds the search for the row of names. AWS has five rows above it.
const mostAboveHeader = 20

var errNoOfferFile = errors.New("it is not an offer file of AWS's price list: those are JSON with products and " +
	"terms, or CSV with commas and the columns SKU, TermType and PricePerUnit")

// readCSV reads a file that has one row for each price, with its product's attributes.
func (im *Importer) readCSV(in *entryLimit) (offer, error) {
	rows := csv.NewReader(in)
	rows.FieldsPerRecord, rows.ReuseRecord = -1, true
	about, columns, err := readHeader(rows)
	if err != nil {
		return about, err
	}
	var row []string
	field := func(name string) string {
		if at, has := columns[name]; has {
			return strings.TrimSpace(row[at])
		}
		return ""
	}
	for {
		in.sinceEntry = 0
		row, err = rows.Read()
		switch {
		case errors.Is(err, io.EOF):
			return about, nil
		case err != nil && row != nil && strings.TrimSpace(strings.Join(row, "")) == "":
			continue
		case err != nil:
			return about, fmt.Errorf("it is damaged or cut short: %w", err)
		case field("termtype") != "OnDemand":
			continue
		}
		if c, ok := im.chargeOf(field); ok {
			if err := im.add(c, rate{field("unit"), field("priceperunit"), field("currency")}); err != nil {
				line, _ := rows.FieldPos(0)
				return about, fmt.Errorf("line %d: %w", line, err)
			}
		}
	}
}

// readHeader gives the place of each column, and holds the rows that follow to their number.
func readHeader(rows *csv.Reader) (about offer, columns map[string]int, err error) {
	for range mostAboveHeader {
		row, err := rows.Read()
		if err != nil {
			break
		}
		columns = map[string]int{}
		for i, name := range slices.Backward(row) {
			columns[fieldName(name)] = i
		}
		switch _, isHeader := columns["termtype"]; {
		case isHeader:
			rows.FieldsPerRecord = len(row)
			return about, columns, requireColumns(columns)
		case len(row) > 1 && fieldName(row[0]) == "offercode":
			about.code = row[1]
		case len(row) > 1 && fieldName(row[0]) == "publicationdate":
			about.published = row[1]
		}
	}
	return about, nil, errNoOfferFile
}

func requireColumns(columns map[string]int) error {
	for _, name := range []string{"Unit", "PricePerUnit", "Currency", "Product Family", "Region Code"} {
		if _, has := columns[fieldName(name)]; !has {
			return fmt.Errorf("it has no column %q", name)
		}
	}
	return nil
}
