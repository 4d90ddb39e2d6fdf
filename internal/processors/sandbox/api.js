// What ServiceNow's scripts expect to find, and the start of a call. The value of this file is that function.
(call) => {
  const { parse, stringify } = JSON;
  const asText = (value) => (typeof value === "string" ? value : stringify(value));

  // Scripts write both JSON.parse(text) and new global.JSON().decode(text).
  function Json() {}
  const codec = { parse, stringify, decode: parse, encode: stringify };
  Object.assign(Json, codec);
  Object.assign(Json.prototype, codec);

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
    nil: (value) => value === undefined || value === null || String(value) === "",
  };

  const Class = {
    create: () =>
      function (...args) {
        this.initialize?.(...args);
      },
  };
  Object.extendsObject = (parent, members) => Object.assign(Object.create(parent.prototype), members);

  // Reads one table. The columns of the current row are also properties.
  function GlideRecord(table) {
    const conditions = [];
    let rows = [];
    let row = {};
    let position = 0;
    let limit = 0;
    const methods = {
      addQuery(field, ...rest) {
        if (rest.length === 0 || (rest.length > 1 && rest[0] !== "=")) {
          throw new Error("GlideRecord.addQuery takes a field and a value that it must equal");
        }
        conditions.push({ field: String(field), value: String(rest.at(-1)) });
      },
      setLimit(count) {
        limit = count;
      },
      query() {
        rows = parse(call.ask("find", String(table), stringify(conditions), String(limit)));
        position = 0;
      },
      hasNext: () => position < rows.length,
      next() {
        const found = methods.hasNext();
        row = found ? rows[position++] : {};
        return found;
      },
      get(...args) {
        conditions.length = 0;
        methods.addQuery(args.length > 1 ? args[0] : "sys_id", args.at(-1));
        methods.query();
        return methods.next();
      },
      getRowCount: () => rows.length,
      getValue: (field) => (gs.nil(row[field]) ? null : asText(row[field])),
      getUniqueValue: () => methods.getValue("sys_id"),
      getTableName: () => table,
    };
    methods.getDisplayValue = (field = "name") => methods.getValue(field) ?? "";
    const lacking = (name) => () => {
      throw new Error(`GlideRecord has no ${name}() here: it reads, and a processor writes by what it returns`);
    };
    const isMethod = (name) => /^(insert|update|initialize|[a-z]+[A-Z]\w*)$/.test(String(name)) && name !== "toJSON";
    const read = (name) => (name in row || !isMethod(name) ? row[name] : lacking(name));
    return new Proxy(methods, { get: (_, name) => (name in methods ? methods[name] : read(name)) });
  }

  // A moment, written in UTC as yyyy-MM-dd HH:mm:ss.
  function GlideDateTime(text) {
    let time = text === undefined ? Date.now() : Date.parse(`${String(text).replace(" ", "T")}Z`);
    const value = () => new Date(time).toISOString().slice(0, 19).replace("T", " ");
    const adder = (unit) => (count) => {
      time += count * unit;
    };
    Object.assign(this, {
      getValue: value,
      getDisplayValue: value,
      toString: value,
      toJSON: value,
      getNumericValue: () => time,
      isValid: () => !Number.isNaN(time),
      addSeconds: adder(1000),
      addDaysUTC: adder(86400000),
      before: (other) => time < other.getNumericValue(),
      after: (other) => time > other.getNumericValue(),
    });
  }

  // What the shipped includes need of cmpd.
  const cmpd = {
    mapState: (state, account, location) => parse(call.ask("map", asText(state), String(account), String(location))),
    retireWhatLeft: (stackId, before, after) =>
      parse(call.ask("retire", String(stackId), asText(before), asText(after))),
  };

  Object.assign(globalThis, { global: globalThis, JSON: Json, gs, Class, GlideRecord, GlideDateTime, cmpd });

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
