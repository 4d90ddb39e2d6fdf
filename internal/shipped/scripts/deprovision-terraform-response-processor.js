var DeprovisionTerraformResponseProcessor = Class.create();

DeprovisionTerraformResponseProcessor.prototype = {
  // Retires the CIs of what left the state, once the step's processors have all succeeded.
  // It is true if there are any.
  updateStackItemTermination(stackId, before, after) {
    return cmpd.retireWhatLeft(stackId, before, after);
  },

  type: "DeprovisionTerraformResponseProcessor",
};
