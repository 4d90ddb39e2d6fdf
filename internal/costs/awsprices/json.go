package awsprices

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// jsonReader reads a file that has all products, by SKU, and then their terms, by type and SKU. It decodes one product,
// or one product's terms, at a time.
type jsonReader struct {
	*Importer
	in      *entryLimit
	decoder *json.Decoder
	// charges has the products that are wanted, by SKU. It is nil until they have been read.
	charges map[string]charge
}

func (im *Importer) readJSON(in *entryLimit) (about offer, err error) {
	r := &jsonReader{Importer: im, in: in, decoder: json.NewDecoder(in)}
	err = r.members(func(key string) error {
		switch key {
		case "offerCode":
			return r.decoder.Decode(&about.code)
		case "publicationDate":
			return r.decoder.Decode(&about.published)
		case "products":
			r.charges = map[string]charge{}
			return r.members(r.product)
		case "terms":
			return r.members(r.termsOfType)
		}
		return r.skip()
	})
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return about, errors.New("it is cut short")
	case err != nil:
		return about, fmt.Errorf("near byte %d: %w", r.decoder.InputOffset(), err)
	case r.charges == nil:
		return about, errNoOfferFile
	case r.decoder.More():
		return about, errors.New("something follows its end: give each file by itself")
	}
	return about, nil
}

// members calls read for each key of the next value, an object. Read has to take that key's value.
func (r *jsonReader) members(read func(key string) error) error {
	if start, err := r.decoder.Token(); err != nil {
		return err
	} else if start != json.Delim('{') {
		return errNoOfferFile
	}
	for r.decoder.More() {
		r.in.sinceEntry = 0
		key, err := r.decoder.Token()
		if err != nil {
			return err
		}
		if err := read(fmt.Sprint(key)); err != nil {
			return err
		}
	}
	_, err := r.decoder.Token()
	return err
}

// skipped takes any value, without the copy that a json.RawMessage makes.
type skipped struct{}

func (skipped) UnmarshalJSON([]byte) error { return nil }

func (r *jsonReader) skip() error { return r.decoder.Decode(&skipped{}) }

func (r *jsonReader) product(sku string) error {
	var given struct {
		Family     string         `json:"productFamily"`
		Attributes map[string]any `json:"attributes"`
	}
	if err := r.decoder.Decode(&given); err != nil {
		return err
	}
	fields := make(map[string]string, len(given.Attributes)+1)
	for name, value := range given.Attributes {
		fields[fieldName(name)], _ = value.(string)
	}
	fields["productfamily"] = given.Family
	if c, ok := r.chargeOf(func(name string) string { return fields[name] }); ok {
		r.charges[sku] = c
	}
	return nil
}

func (r *jsonReader) termsOfType(termType string) error {
	if r.charges == nil {
		return errors.New("its terms come before its products, which in AWS's files they don't")
	}
	return r.members(func(sku string) error {
		c, isWanted := r.charges[sku]
		if !isWanted || termType != "OnDemand" {
			return r.skip()
		}
		return r.terms(c)
	})
}

func (r *jsonReader) terms(c charge) error {
	var terms map[string]struct {
		Dimensions map[string]struct {
			Unit       string            `json:"unit"`
			ByCurrency map[string]string `json:"pricePerUnit"`
		} `json:"priceDimensions"`
	}
	if err := r.decoder.Decode(&terms); err != nil {
		return err
	}
	for _, term := range terms {
		for _, dimension := range term.Dimensions {
			for currency, amount := range dimension.ByCurrency {
				if err := r.add(c, rate{dimension.Unit, amount, currency}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
