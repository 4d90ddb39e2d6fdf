package cli

import (
	"bytes"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"cmpd/internal/costs/awsprices"
	"cmpd/internal/format/manifest"
)

func pricesCommand(console Console) *cobra.Command {
	var importer awsprices.Importer
	var name string
	convert := &cobra.Command{
		Use: "import FILE...", Short: "Make a price list from the files of AWS's public price list",
		Long: `Print a PriceList with the on-demand prices of instances, volumes, databases, NAT gateways
and load balancers. It needs no server: read what it prints, and give that to cmpd apply.

Each FILE is an offer file of AmazonEC2, AmazonRDS or AWSELB, as JSON or CSV, of any size. - is standard input.
AWS has them at https://pricing.us-east-1.amazonaws.com/offers/v1.0/aws/OFFER/current/REGION/index.csv.`,
		Example: `  cmpd prices import ec2.csv rds.csv elb.csv > aws-prices.yaml
  cmpd prices import ec2.json --region eu-west-1 --name aws-ireland | cmpd apply -f -`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, files []string) error {
			for _, file := range files {
				if err := readOfferFile(console, &importer, file); err != nil {
					return err
				}
			}
			return printPriceList(console, &importer, name)
		},
	}
	flags := convert.Flags()
	flags.StringVar(&name, "name", "aws", "the name of the price list")
	flags.StringSliceVar(&importer.Regions, "region", nil, "keep only this region; repeatable")
	flags.StringVar(&importer.System, "os", "Linux", "the operating system of instances, as AWS names it")
	cmd := &cobra.Command{Use: "prices", Short: "Make a price list from AWS's files", Example: convert.Example}
	return group(cmd, convert)
}

func readOfferFile(console Console, importer *awsprices.Importer, name string) error {
	in := console.In
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		in = file
	}
	if err := importer.Read(in); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func printPriceList(console Console, importer *awsprices.Importer, name string) error {
	list, warnings, err := importer.List(name)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	awsprices.WriteYAML(&text, list)
	if text.Len() > manifest.MaxSize {
		return fmt.Errorf("these %d prices make a file of over %d MB, which cmpd apply doesn't read: "+
			"choose regions with --region, and make several lists if you need all",
			len(list.Prices), manifest.MaxSize>>20)
	}
	for _, warning := range warnings {
		fmt.Fprintln(console.Err, printable("Warning: "+warning))
	}
	_, err = text.WriteTo(console.Out)
	return err
}
