// What ServiceNow's scripts expect to find, and the start of a call. The value of this file is that function.
(call, glide) => {
  const { parse, stringify } = JSON;
  const asText = (value) => (typeof value === "string" ? value : stringify(value));

  // Scripts write both JSON.parse(text) and new global.JSON().decode(text).
  function Json() {}
  const codec = { parse, stringify, decode: parse, encode: stringify };
  Object.assign(Json, codec);
  Object.assign(Json.prototype, codec);

  // Makes a call that cmpd lacks fail by its name. Any other property is read by otherwise.
  function named(title, methods, otherwise = () => undefined) {
    const isCall = (name) => typeof name === "string" && !["toJSON", "then", "valueOf"].includes(name);
    const lacking = (name) => () => {
      throw new Error(`${title}.${name}() is not available in cmpd`);
    };
    return new Proxy(methods, {
      get: (_, name) =>
        name in methods ? methods[name] : (otherwise(name) ?? (isCall(name) ? lacking(name) : undefined)),
    });
  }

  function logger(level) {
    return (message, ...values) => {
      const parts = values.flat();
      const text = String(message).replace(/\{(\d)\}/g, (hole, n) => (n < parts.length ? parts[n] : hole));
      call.ask("log", level, text);
    };
  }

  const gs = {
    debug: logger("debug"),
    info: logger("info"),
    log: logger("info"),
    print: logger("info"),
    warn: logger("warn"),
    logWarning: logger("warn"),
    error: logger("error"),
    logError: logger("error"),
    generateGUID: () => Array.from({ length: 32 }, () => Math.floor(Math.random() * 16).toString(16)).join(""),
    nowDateTime: () => String(new GlideDateTime()),
    getUserID: () => call.user,
    getUserName: () => call.user,
    // An include needs no loading, and there are no system properties.
    include: () => true,
    getProperty: (_name, otherwise = null) => otherwise,
    nil: (value) => value === undefined || value === null || String(value) === "",
  };

  const Class = {
    create: () =>
      function (...args) {
        this.initialize?.(...args);
      },
  };
  Object.extendsObject = (parent, members) => Object.assign(Object.create(parent.prototype), members);

  // What the shipped includes need of cmpd.
  const cmpd = {
    mapState: (state, account, location) => parse(call.ask("map", asText(state), String(account), String(location))),
    retireWhatLeft: (stackId, before, after) =>
      parse(call.ask("retire", String(stackId), asText(before), asText(after))),
  };

  Object.assign(globalThis, {
    global: globalThis,
    JSON: Json,
    gs: named("gs", gs),
    Class,
    cmpd,
    ...glide(call, named),
  });

  const loaded = new Map();
  function include(name) {
    if (!loaded.has(name)) {
      loaded.set(name, undefined); // an include may mention itself while it loads
      const value = call.loadInclude(name, call.ask("include", name));
      if (value === undefined) {
        throw new Error(`the include ${name} does not define ${name.split(".").at(-1)}`);
      }
      loaded.set(name, value);
    }
    return loaded.get(name);
  }

  function offer(holder, key, name) {
    if (!Object.hasOwn(holder, key)) {
      const set = (value) => Object.defineProperty(holder, key, { value, writable: true, configurable: true });
      Object.defineProperty(holder, key, { get: () => include(name), set, configurable: true });
    }
  }

  // An include is known by its full name and, unless another has it, by its last part alone.
  const names = Array.from(call.includes ?? []).sort((a, b) => a.includes(".") - b.includes("."));
  for (const name of names) {
    const [key, scope] = name.split(".").reverse();
    if (key === call.name && call.mode === "function") {
      continue;
    }
    if (scope) {
      globalThis[scope] ??= {};
      offer(globalThis[scope], key, name);
    }
    offer(globalThis, key, name);
  }

  function callMethod(owner, args) {
    const name = call.functionName;
    if (typeof owner?.prototype?.[name] === "function") {
      return new owner()[name](...args);
    }
    if (typeof owner?.[name] === "function") {
      return owner[name](...args);
    }
    throw new Error(`it defines no function ${name}`);
  }

  const args = Array.from(call.args, (arg) => (typeof arg === "string" ? arg : parse(arg.json)[0]));
  if (call.mode === "method") {
    return stringify(callMethod(include(call.name), args));
  }
  if (call.mode === "truth") {
    globalThis[call.functionName] = args;
    return stringify(Boolean(call.runSource()));
  }
  call.runSource();
  const [own, ownClass] = new Function(`return ${call.own}`)();
  return stringify(typeof own === "function" ? own(...args) : callMethod(ownClass, args));
};
