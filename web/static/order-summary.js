// Two other ways to show the order form's draft: as a list of what will be sent, and as the CLI's line.
import { written } from "./controls.js";
import { element } from "./kit.js";
import { splitOutput } from "./output-picker.js";
import { isKept, isLink } from "./values.js";

/** Puts a value into words. StackNames has the names of stacks by their ids. */
export function describe(value, stackNames = {}) {
  const inWords = (part) => {
    if (isKept(part)) return "(as it is)";
    if (!isLink(part)) return part;
    const { stack, output } = splitOutput(part);
    return `(the output ${output} of ${stackNames[stack] ?? stack})`;
  };
  const whole = inWords(value);
  const text = typeof whole === "string" ? whole || '""' : JSON.stringify(whole, (_, part) => inWords(part));
  return text.length > 120 ? `${text.slice(0, 120)}…` : text;
}

/** Gives the lines of a variable's change: one for each row, where only some rows change. */
function changeLines(variable, name, change) {
  if (!isKept(change))
    return [[name, variable.isSecret && !isLink(change) ? "••••••" : variable.form.describe(change)]];
  return Object.entries(change)
    .filter(([key]) => key !== "$keep")
    .flatMap(([key, value]) =>
      value === null ? [[`${name}.${key}`, "(removed)"]] : changeLines(variable, `${name}.${key}`, value),
    );
}

function variableLines(variable) {
  if (variable.problem) return [[variable.name, "(not finished)"]];
  if (variable.isUnset) return [[variable.name, "(its default)"]];
  return variable.isChanged ? changeLines(variable, variable.name, variable.change) : [];
}

const place = ({ account, location }) => `${account}/${location}`;

/** Gives the terms and descriptions of what a request sends. */
export function summary(request, variables) {
  const { based_on, providers = {}, ...rest } = request;
  const lines = [
    ...Object.entries(rest)
      .filter(([, value]) => typeof value === "string")
      .map(([name, value]) => [name, describe(value)]),
    ...Object.entries(providers).map(([name, at]) => [name, place(at)]),
    ...variables.all.flatMap(variableLines),
  ];
  return lines.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]);
}

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

/** Gives the CLI's line for a request, and the names of the secrets that it leaves to a file. */
export function commandLine(command, request, variables) {
  const { item, blueprint, name, operation, based_on, parameters = {}, unset = [], providers = {}, ...flags } = request;
  const secrets = Object.keys(parameters).filter((name) => variables.get(name).isSecret && !isLink(parameters[name]));
  const set = ([name, value]) => {
    if (isLink(value)) return ["--set-output", `${name}=${value.$output}`];
    return ["--set", `${name}=${written(value)}`];
  };
  const words = [
    ...command,
    ...(name ? ["--environment", name] : []),
    ...Object.entries(flags).flatMap(([name, value]) => [`--${name.replaceAll("_", "-")}`, value]),
    ...Object.entries(providers).flatMap(([name, at]) => ["--provider", `${name}=${place(at)}`]),
    ...Object.entries(parameters)
      .filter(([name]) => !secrets.includes(name))
      .flatMap(set),
    ...unset.flatMap((name) => ["--unset", name]),
    ...(secrets.length ? ["--var-file", "secrets.tfvars"] : []),
  ];
  return { line: ["cmpd", ...words].map(quoted).join(" "), secrets };
}
