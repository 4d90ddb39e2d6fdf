// Command terraform-provider-shelf is the Terraform provider of shelf, a toy cloud that keeps buckets as folders.
package main

import (
	"context"
	"log"

	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
)

func main() {
	newProvider := func() provider.Provider { return shelfProvider{} }
	err := providerserver.Serve(context.Background(), newProvider,
		providerserver.ServeOpts{Address: "example.com/cmpd/shelf"})
	if err != nil {
		log.Fatal(err)
	}
}
