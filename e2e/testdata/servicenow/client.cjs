// Calls cmpd through servicenow-rest-api, and prints what came back as JSON.
const assert = require("node:assert");
const https = require("node:https");
const ServiceNow = require("servicenow-rest-api");

const { PORT, TOKEN } = process.env;
const host = "127.0.0.1";

// The client turns a name with no dot into an address at service-now.com. This agent lets it reach the test's server only.
class LoopbackAgent extends https.Agent {
  createConnection(options, ...rest) {
    assert.strictEqual(`${options.host}:${options.port}`, `${host}:${PORT}`);
    return super.createConnection(options, ...rest);
  }
}

const client = new ServiceNow(`${host}:${PORT}`, "admin", TOKEN);
client.setNetworkOptions({ httpsAgent: new LoopbackAgent(), proxy: false, maxRedirects: 0 });

// The client hands a failure to the same callback as a result.
function call(method, ...args) {
  return new Promise((resolve) =>
    client[method](...args, (reply) =>
      resolve(reply instanceof Error ? { status: reply.response?.status, ...reply.response?.data } : reply),
    ),
  );
}

// Authenticate has no callback, and only logs how it went.
function authenticate() {
  return new Promise((resolve) => {
    console.log = (line) => resolve(line instanceof Error ? line.response?.status : line);
    client.Authenticate();
  });
}

async function main() {
  const out = { signedIn: await authenticate() };
  out.created = await call("createNewTask", { name: "till", number: "A1", network: "shop", slots: "4" }, "u_rack");
  out.sysId = await call("getSysId", "u_rack", "A1");
  out.updated = await call("UpdateTask", "u_rack", "A1", { slots: "8" });
  out.found = await call("getTableData", ["name", "slots", "network.cidr"], ["slots>5", "nameSTARTSWITHti"], "u_rack");
  out.sample = await call("getSampleData", "cmdb_ci_cmp_resource");
  out.badQuery = await call("getTableData", [], ["nonsense"], "u_rack");
  out.deleted = (await call("DeleteTask", "u_rack", "A1")).status;
  out.left = await call("getTableData", [], [], "u_rack");
  client.password = "wrong";
  out.refused = await authenticate();
  process.stdout.write(JSON.stringify(out));
}

main();
