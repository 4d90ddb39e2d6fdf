package main

import (
	"cmp"
	"context"
	"os"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

type shelfProvider struct{}

func (shelfProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "shelf", "1.0.0"
}

func (shelfProvider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = schema.Schema{
		Description: "Keeps buckets as folders below SHELF_ROOT.",
		Attributes: map[string]schema.Attribute{
			"token": schema.StringAttribute{
				Optional: true, Sensitive: true,
				Description: "What the file SHELF_ROOT/token holds. The default is SHELF_TOKEN.",
			},
			"region": schema.StringAttribute{
				Optional: true, Description: "Where new buckets go. The default is SHELF_REGION.",
			},
		},
	}
}

func (shelfProvider) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	var config struct {
		Token  types.String `tfsdk:"token"`
		Region types.String `tfsdk:"region"`
	}
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); resp.Diagnostics.HasError() {
		return
	}
	// Falling back on the environment here would plan with one account, and apply with another.
	if config.Token.IsUnknown() || config.Region.IsUnknown() {
		resp.Diagnostics.AddError("Can't sign in to the shelf",
			"the token and the region must be known before the apply")
		return
	}
	cloud, err := signIn(os.Getenv("SHELF_ROOT"),
		cmp.Or(config.Token.ValueString(), os.Getenv("SHELF_TOKEN")),
		cmp.Or(config.Region.ValueString(), os.Getenv("SHELF_REGION")))
	if err != nil {
		resp.Diagnostics.AddError("Can't sign in to the shelf", err.Error())
		return
	}
	resp.ResourceData = cloud
}

func (shelfProvider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return &bucketResource{} }}
}

func (shelfProvider) DataSources(context.Context) []func() datasource.DataSource { return nil }
