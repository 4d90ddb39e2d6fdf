var TerraformCommandUtils = Class.create();

TerraformCommandUtils.prototype = {
  getConfigProviderServerTypeByName(name) {
    const provider = new GlideRecord("cmdb_ci_workload_config_provider");
    if (!provider.get("name", name)) {
      throw new Error(`there is no config provider named ${name}`);
    }
    return provider.getValue("server_type");
  },

  type: "TerraformCommandUtils",
};
