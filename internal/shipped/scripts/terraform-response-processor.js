var TerraformResponseProcessor = Class.create();

TerraformResponseProcessor.prototype = {
  // Gives an entry for each managed resource of a state, which may be parsed or text.
  // A type with a ResourceMapping follows it, and any other becomes a cmp_resource.
  processResponse(state, cloudServiceAccountId, ldc) {
    return cmpd.mapState(state, cloudServiceAccountId, ldc);
  },

  type: "TerraformResponseProcessor",
};
