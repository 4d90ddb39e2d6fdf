// Reads a file of variables: .tfvars, JSON or YAML.
import { api, parse } from "./kit.js";
import { readText } from "./text-file.js";

const blank = /(?:\s+|#.*|\/\/.*|\/\*[\s\S]*?\*\/)*/y;
const quotedText = /"((?:[^"\\\n]|\\["\\nrt]|\\u[\da-fA-F]{4}|\\U[\da-fA-F]{8})*)"/y;
const heredoc = /<<(-?)([\w-]+)\n((?:.*\n)*?)[ \t]*\2[ \t]*$/my;
const literal = /(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?)(?![\w.])/y;

function unescaped(text) {
  const character = (code) => (code[1] === "U" ? String.fromCodePoint(`0x${code.slice(2)}`) : JSON.parse(`"${code}"`));
  return text.replace(/\\(?:u.{4}|U.{8}|.)/g, character);
}

function unindented(text) {
  const indent = Math.min(...(text.match(/^[ \t]*(?=\S)/gm) ?? [""]).map((start) => start.length));
  return text.replace(new RegExp(`^[ \\t]{${indent}}(?=.*\\S)`, "gm"), "");
}

/**
 * Reads the plain values of a .tfvars file, and refuses an expression. The server doesn't read it for the page,
 * since it parses HCL only in a child process.
 */
function parseTfvars(text) {
  let at = 0;
  const match = (pattern) => {
    pattern.lastIndex = at;
    const found = pattern.exec(text);
    if (found) at = pattern.lastIndex;
    return found;
  };
  const take = (pattern) => match(blank) && match(pattern);
  const fail = (what = "is not a name with a plain value") => {
    throw new Error(`line ${text.slice(0, at).split("\n").length} ${what}`);
  };
  // ${ and %{ start a template, unless their first character is doubled.
  const plain = (part) => part.replace(/\$?\$\{|%?%\{/g, (start) => (start.length === 3 ? start.slice(1) : fail()));
  const until = (end, read) => {
    const all = [];
    for (; !take(end); take(/,/y)) all.push(read());
    return all;
  };
  const string = () => {
    const found = take(quotedText);
    return found && unescaped(plain(found[1]));
  };
  const name = () => string() ?? take(/[\p{L}\d_-]+/uy)?.[0] ?? fail();
  const assignment = (key = name()) => (take(/[=:]/y) ? [key, value()] : fail());
  const value = () => {
    if (take(/\[/y)) return until(/\]/y, value);
    if (take(/\{/y)) return Object.fromEntries(until(/\}/y, assignment));
    const lines = take(heredoc);
    if (lines) return plain(lines[1] ? unindented(lines[3]) : lines[3]);
    return string() ?? parse(take(literal)?.[0] ?? fail());
  };
  // Terraform refuses a variable that is set twice, though not a member of an object.
  const seen = new Set();
  const variable = () => {
    const key = name();
    if (seen.has(key)) fail(`sets ${key} a second time`);
    seen.add(key);
    return assignment(key);
  };
  return Object.fromEntries(until(/$/y, variable));
}

/** Gives a file's values by name. It goes by the name's ending, and where that doesn't say, by the content. */
export async function readVarFile(file) {
  const text = await readText(file);
  const isData = /\.(json|ya?ml)$/i.test(file.name);
  if (!isData && (file.name.endsWith(".tfvars") || /^[\w-]+[ \t]*=/m.test(text))) return parseTfvars(text);
  return api("POST //catalog/values", { text });
}
