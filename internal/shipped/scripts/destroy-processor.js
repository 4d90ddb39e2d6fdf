function processResponse(response, accountId, ldc, correlationId, step, requestorContext, stackId) {
  const { "state.before": before, "state.after": after } = JSON.parse(response).terraform;
  new sn_cmp_terraform.DeprovisionTerraformResponseProcessor().updateStackItemTermination(stackId, before, after);

  // A destroy that failed leaves resources, and they keep their CIs.
  const processor = new sn_cmp_terraform.TerraformResponseProcessor();
  const entries = processor.processResponse(after, accountId, ldc, correlationId, step, requestorContext, stackId);
  return JSON.stringify(entries);
}
