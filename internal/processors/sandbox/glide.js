// GlideRecord, GlideAggregate and GlideDateTime, for reading. The value of this file is the function that makes them.
(call, named) => {
  const { parse, stringify } = JSON;
  const ask = (request, value) => parse(call.ask(request, typeof value === "string" ? value : stringify(value)));
  const isEmpty = (value) => value === undefined || value === null || value === "";
  const asText = (value) => (typeof value === "object" ? stringify(value) : String(value));
  const looksLikeCall = (name) => /^(insert|update|initialize|[a-z]+[A-Z]\w*)$/.test(name);

  // A column is its plain value. One that holds a CI's id is an object that reads as the id, and leads on to that CI.
  function element(record, name) {
    const value = record[name];
    if (typeof value === "object" && value !== null) {
      return Object.defineProperty(value, "toString", { value: () => stringify(value), configurable: true });
    }
    if (name === "sys_id" || name === "stack_id" || typeof value !== "string" || !/^[0-9a-f]{32}$/.test(value)) {
      return isEmpty(value) ? "" : value;
    }
    let other;
    const load = () => {
      other ??= ask("record", value);
      return other;
    };
    const text = () => value;
    const methods = {
      toString: text,
      toJSON: text,
      valueOf: text,
      getValue: text,
      nil: () => false,
      getDisplayValue: () => load().name,
      getRefRecord() {
        const found = new GlideRecord(load().sys_class_name);
        found.get(value);
        return found;
      },
    };
    return named("GlideElement", methods, (column) => columnOf(load, column));
  }

  function columnOf(read, name) {
    const isColumn = typeof name === "string" && (name in read() || !looksLikeCall(name));
    return isColumn ? element(read(), name) : undefined;
  }

  // Scripts call these on any column.
  for (const type of [String, Number, Boolean]) {
    const own = (value) => ({ value, writable: true, configurable: true });
    const text = function () {
      return String(this);
    };
    const nil = function () {
      return String(this) === "";
    };
    Object.defineProperties(type.prototype, { nil: own(nil), getValue: own(text), getDisplayValue: own(text) });
  }

  // A walk through an empty reference gives empty text. The reference itself has to stay falsy, so it can't be an object.
  const beyondEmpty = (inherited, name, text) =>
    name in inherited || typeof name !== "string" || !/^[a-z][a-z0-9_]*$/.test(name) || text.length > 0
      ? Reflect.get(inherited, name, text)
      : "";
  Object.setPrototypeOf(String.prototype, new Proxy(Object.prototype, { get: beyondEmpty }));

  // What GlideRecord and GlideAggregate share: building a query, and stepping through its rows.
  function cursor(table) {
    const search = { table: String(table), query: "", all_of: [], order: [], limit: 0, offset: 0 };
    const state = { search, rows: [], position: 0, row: undefined };
    function condition(field, ...rest) {
      const value = rest.at(-1) ?? "";
      const operator = rest.length > 1 ? String(rest[0]) : Array.isArray(value) ? "IN" : "=";
      return { field: String(field), operator, value: String(value) };
    }
    function group(first) {
      const conditions = [first];
      search.all_of.push(conditions);
      const handle = named("GlideQueryCondition", {
        addOrCondition(...args) {
          conditions.push(condition(...args));
          return handle;
        },
        addCondition: (...args) => group(condition(...args)),
      });
      return handle;
    }
    const methods = {
      addQuery: (...args) => (args.length === 1 ? methods.addEncodedQuery(args[0]) : group(condition(...args))),
      addEncodedQuery(query) {
        search.query = search.query ? `${search.query}^${query}` : String(query);
      },
      addNullQuery: (field) => group(condition(field, "ISEMPTY", "")),
      addNotNullQuery: (field) => group(condition(field, "ISNOTEMPTY", "")),
      addActiveQuery: () => group(condition("install_status", "!=", 7)),
      orderBy: (field) => search.order.push({ field: String(field), descending: false }),
      orderByDesc: (field) => search.order.push({ field: String(field), descending: true }),
      setLimit(count) {
        search.limit = Number(count);
      },
      hasNext: () => state.position < state.rows.length,
      next() {
        const found = methods.hasNext();
        state.row = found ? state.rows[state.position++] : undefined;
        return found;
      },
      getRowCount: () => state.rows.length,
      getTableName: () => search.table,
    };
    state.start = (rows) => Object.assign(state, { rows, position: 0, row: undefined });
    return [state, methods];
  }

  function GlideRecord(table) {
    const [state, methods] = cursor(table);
    const row = () => state.row ?? {};
    const walk = (path) =>
      String(path)
        .split(".")
        .reduce((value, name, i) => (i === 0 ? element(value, name) : (value?.[name] ?? "")), row());
    Object.assign(methods, {
      query(...args) {
        if (args.length > 0) {
          methods.addQuery(...args);
        }
        state.start(ask("find", state.search));
      },
      get(...args) {
        const only = { field: args.length > 1 ? String(args[0]) : "sys_id", operator: "=", value: String(args.at(-1)) };
        state.start(ask("find", { table: state.search.table, all_of: [[only]], limit: 1 }));
        return methods.next();
      },
      chooseWindow(first, last) {
        Object.assign(state.search, { offset: Number(first), limit: last - first });
      },
      getElement: walk,
      getValue(path) {
        const value = walk(path);
        return isEmpty(value) ? null : typeof value.nil === "function" ? String(value) : asText(value);
      },
      getDisplayValue: (path = "name") => walk(path).getDisplayValue?.() ?? methods.getValue(path),
      getUniqueValue: () => methods.getValue("sys_id"),
      getRecordClassName: () => row().sys_class_name ?? state.search.table,
      isValid: () => ask("columns", state.search.table) !== null,
      isValidField: (name) => name in row() || (ask("columns", state.search.table) ?? []).includes(String(name)),
      isValidRecord: () => state.row !== undefined,
      canRead: () => true,
    });
    return named("GlideRecord", methods, (name) => columnOf(row, name));
  }

  function GlideAggregate(table) {
    const [state, methods] = cursor(table);
    const groupBy = [];
    const aggregates = [];
    const place = (type, field = "") => aggregates.findIndex((a) => a.function === type && a.field === (field ?? ""));
    const grouped = (name) =>
      groupBy.includes(name) ? element({ [name]: state.row?.[groupBy.indexOf(name)] }, name) : undefined;
    Object.assign(methods, {
      groupBy(field) {
        if (!groupBy.includes(field)) {
          groupBy.push(String(field));
        }
      },
      addAggregate(type, field) {
        aggregates.push({ function: String(type), field: field ?? "" });
        // As in ServiceNow, counting a field counts each of its values.
        if (type === "COUNT" && field) {
          methods.groupBy(field);
        }
      },
      query() {
        const rows = ask("aggregate", { ...state.search, group_by: groupBy, aggregates });
        for (const { field, descending } of [...state.search.order].reverse()) {
          const column = groupBy.indexOf(field);
          const before = (a, b) => a - b || (Number.isNaN(a - b) ? String(a).localeCompare(String(b)) : 0);
          rows.sort((a, b) => (descending ? -1 : 1) * before(a[column], b[column]));
        }
        state.start(rows);
      },
      getAggregate(type, field) {
        if (place(type, field) < 0) {
          throw new Error(`addAggregate was not called for ${type} ${field ?? ""}`);
        }
        return state.row?.[groupBy.length + place(type, field)] ?? null;
      },
      getValue: (name) => grouped(name)?.getValue(),
      getDisplayValue: (name) => grouped(name)?.getDisplayValue(),
    });
    return named("GlideAggregate", methods, grouped);
  }

  // A moment, written in UTC as yyyy-MM-dd HH:mm:ss. Local time is UTC too.
  function GlideDateTime(initial) {
    const read = (text) => Date.parse(`${String(text).replace(" ", "T")}${String(text).length > 10 ? "Z" : ""}`);
    let time = initial === undefined ? Date.now() : read(initial);
    const value = () => (Number.isNaN(time) ? "" : new Date(time).toISOString().slice(0, 19).replace("T", " "));
    const adder = (unit) => (count) => {
      time += count * unit;
    };
    const setValue = (text) => {
      time = read(text);
    };
    const compareTo = (other) => Math.sign(time - other.getNumericValue());
    return named("GlideDateTime", {
      getValue: value,
      getDisplayValue: value,
      toString: value,
      toJSON: value,
      getDate: () => value().slice(0, 10),
      getNumericValue: () => time,
      getYearUTC: () => new Date(time).getUTCFullYear(),
      getMonthUTC: () => new Date(time).getUTCMonth() + 1,
      getDayOfMonthUTC: () => new Date(time).getUTCDate(),
      isValid: () => !Number.isNaN(time),
      setValue,
      setDisplayValue: setValue,
      setNumericValue(milliseconds) {
        time = Number(milliseconds);
      },
      add: adder(1),
      addSeconds: adder(1000),
      addDaysUTC: adder(86400000),
      addDaysLocalTime: adder(86400000),
      compareTo,
      before: (other) => compareTo(other) < 0,
      after: (other) => compareTo(other) > 0,
      equals: (other) => compareTo(other) === 0,
    });
  }

  return { GlideRecord, GlideRecordSecure: GlideRecord, GlideAggregate, GlideDateTime };
};
