package main

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

type bucketResource struct{ cloud *shelf }

type bucket struct {
	ID      types.String `tfsdk:"id"`
	Region  types.String `tfsdk:"region"`
	Name    string       `tfsdk:"name"`
	QuotaGB int64        `tfsdk:"quota_gb"`
}

func (*bucketResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_bucket"
}

func (*bucketResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	kept := []planmodifier.String{stringplanmodifier.UseStateForUnknown()}
	replaces := []planmodifier.String{stringplanmodifier.RequiresReplace()}
	resp.Schema = schema.Schema{
		Description: "A folder on the shelf. Only an empty one can be destroyed.",
		Attributes: map[string]schema.Attribute{
			"name": schema.StringAttribute{
				Required: true, PlanModifiers: replaces, Description: "Unique in its region.",
			},
			"quota_gb": schema.Int64Attribute{Required: true, Description: "It is recorded, not enforced."},
			"id":       schema.StringAttribute{Computed: true, PlanModifiers: kept, Description: "REGION/NAME."},
			"region": schema.StringAttribute{
				Computed: true, PlanModifiers: kept, Description: "The provider's region when the bucket was made.",
			},
		},
	}
}

func (r *bucketResource) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	// There is no data yet while Terraform only validates.
	r.cloud, _ = req.ProviderData.(*shelf)
}

func (r *bucketResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var b bucket
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &b)...); resp.Diagnostics.HasError() {
		return
	}
	id, err := r.cloud.create(b.Name, b.QuotaGB)
	if err != nil {
		resp.Diagnostics.AddError("Can't create the bucket", err.Error())
		return
	}
	b.ID, b.Region = types.StringValue(id), types.StringValue(r.cloud.region)
	resp.Diagnostics.Append(resp.State.Set(ctx, b)...)
}

func (r *bucketResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var b bucket
	if resp.Diagnostics.Append(req.State.Get(ctx, &b)...); resp.Diagnostics.HasError() {
		return
	}
	switch quota, err := r.cloud.quota(b.ID.ValueString()); {
	case errors.Is(err, fs.ErrNotExist):
		resp.State.RemoveResource(ctx)
	case err != nil:
		resp.Diagnostics.AddError("Can't read the bucket", err.Error())
	default:
		b.QuotaGB = quota
		resp.Diagnostics.Append(resp.State.Set(ctx, b)...)
	}
}

// ImportState takes a bucket by its id, REGION/NAME. Read then fills in its quota.
func (*bucketResource) ImportState(
	ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse,
) {
	region, name, _ := strings.Cut(req.ID, "/")
	if err := errors.Join(checkName("region", region), checkName("bucket name", name)); err != nil {
		resp.Diagnostics.AddError("Can't import the bucket", "Its id is REGION/NAME: "+err.Error())
		return
	}
	b := bucket{ID: types.StringValue(req.ID), Region: types.StringValue(region), Name: name}
	resp.Diagnostics.Append(resp.State.Set(ctx, b)...)
}

func (r *bucketResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var b bucket
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &b)...); resp.Diagnostics.HasError() {
		return
	}
	if err := r.cloud.setQuota(b.ID.ValueString(), b.QuotaGB); err != nil {
		resp.Diagnostics.AddError("Can't change the bucket", err.Error())
		return
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, b)...)
}

func (r *bucketResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var b bucket
	if resp.Diagnostics.Append(req.State.Get(ctx, &b)...); resp.Diagnostics.HasError() {
		return
	}
	if err := r.cloud.remove(b.ID.ValueString()); err != nil {
		resp.Diagnostics.AddError("Can't delete the bucket", err.Error())
	}
}
