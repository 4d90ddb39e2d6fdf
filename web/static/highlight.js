// Splits JavaScript and YAML into tokens to colour. It never refuses: what it doesn't know stays plain.

const keywords =
  "async await break case catch class const continue default delete do else extends finally for function if in " +
  "instanceof let new of return switch this throw try typeof var void while yield";

/** Joins named patterns into one. Of those that match at one place, the first wins. */
const grammar = (rules) =>
  new RegExp(
    Object.entries(rules)
      .map(([kind, pattern]) => `(?<${kind}>${pattern.source})`)
      .join("|"),
    "g",
  );

const javascript = grammar({
  comment: /\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/,
  string:
    /"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?|`(?:\\[\s\S]|[^`\\])*`?|\/(?<=[(,=:!&|?] ?\/)(?:\\.|[^/\\\n])+\/[a-z]*/,
  keyword: new RegExp(`(?<![.$])\\b(?:${keywords.replaceAll(" ", "|")})\\b`),
  literal: /\b(?:true|false|null|undefined|0x[\da-fA-F]+|\d[\d_]*(?:\.\d+)?(?:e[+-]?\d+)?n?)\b/,
  name: /(?<![\w$])[A-Za-z_$][\w$]*(?=\()/,
});

const yaml = grammar({
  comment: /(?<!\S)#.*|^---/,
  keyword: /(?=[\w"'])(?<=^[ -]*|[{,] ?)(?:"[^"]*"|'[^']*'|\w[\w ./-]*)(?=:(?: |$))/,
  string: /(?<=^|[ [{,])(?:"(?:\\.|[^"\\])*"?|'(?:''|[^'])*'?)/,
  name: /\$\{[^}]*\}+|\$\([^)]*\)+/,
  literal: /(?<=[:,-] |\[)(?:true|false|null|~|-?\d+(?:\.\d+)?)(?= *(?:$|[,\]}#]))/,
});

function scan(rules, text) {
  const tokens = [];
  let at = 0;
  for (const match of text.matchAll(rules)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name] !== undefined);
    tokens.push(["", text.slice(at, match.index)], [kind, match[0]]);
    at = match.index + match[0].length;
  }
  return [...tokens, ["", text.slice(at)]].filter(([, part]) => part);
}

function javascriptLines(text) {
  const lines = [[]];
  for (const [kind, token] of scan(javascript, text)) {
    for (const [i, part] of token.split("\n").entries()) {
      if (i > 0) lines.push([]);
      if (part) lines.at(-1).push([kind, part]);
    }
  }
  return lines;
}

const longestColouredLine = 2000;

function yamlLines(text) {
  // What is indented further than a key that ends in | or > is its text.
  let textBeyond = Infinity;
  return text.split("\n").map((line) => {
    const depth = line.search(/\S/);
    if (depth < 0 || line.length > longestColouredLine) return line ? [["", line]] : [];
    if (depth > textBeyond) return [["string", line]];
    textBeyond = /: +[|>][+\d-]* *(#.*)?$/.test(line) ? line.search(/[^ -]/) : Infinity;
    return scan(yaml, line);
  });
}

/** Gives each line of the text as pairs of a kind, which may be empty, and a piece of the line. */
export const highlight = (language, text) => (language === "yaml" ? yamlLines(text) : javascriptLines(text));
