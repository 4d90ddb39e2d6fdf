function processResponse(response, accountId, ldc, correlationId, step, requestorContext, stackId) {
  const state = JSON.parse(response).terraform.state;
  const processor = new sn_cmp_terraform.TerraformResponseProcessor();
  const entries = processor.processResponse(state, accountId, ldc, correlationId, step, requestorContext, stackId);
  return JSON.stringify(entries);
}
