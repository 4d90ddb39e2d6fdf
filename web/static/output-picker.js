// The control that takes a value from another stack's output.
import { group, refuse } from "./controls.js";
import { api, element, option, sentence } from "./kit.js";

/** Splits STACK.NAME. A stack's name may have dots, and an output's has none. */
export function splitOutput(link) {
  // A stored link names its stack by the id, and what follows may be a path with dots of its own.
  const [, stack = "", output = ""] =
    String(link.$output).match(/^([0-9a-f]{32})\.(.*)$/s) ?? String(link.$output).match(/^([^[]*)\.(.*)$/s) ?? [];
  return { stack, output };
}

/** Gives a select other options. What is chosen stays so, also if it is not among them. */
function offer(select, prompt, options) {
  const [chosen] = select.selectedOptions;
  select.replaceChildren(option("", prompt), ...options);
  if (!chosen?.value) return;
  if (!options.some(({ value }) => value === chosen.value)) select.append(chosen);
  select.value = chosen.value;
}

/**
 * Gives the function that makes pickers for a form. A stored link names its stack by id, and stackNames has the names
 * of those. The stack that the form is about, if any, is not offered.
 */
export function outputPickers({ stackID, stackNames = {} } = {}) {
  return (link, { name }) => {
    const given = splitOutput(link);
    const [stack, output] = ["stack", "output"].map((part) => element("select", { "aria-label": `${name} ${part}` }));
    stack.append(option(given.stack, stackNames[given.stack] ?? given.stack));
    output.append(option(given.output));
    const search = element("input", { type: "search", "aria-label": `Find a stack for ${name}`, hidden: true });
    search.placeholder = "Find a stack";
    const note = element("p", { class: "hint", hidden: true });
    const say = (text) => Object.assign(note, { textContent: text, hidden: !text });
    const valueFor = (source) => (source.id === given.stack ? source.id : source.name);
    const outputsOf = new Map();

    function offerOutputs() {
      const options = (outputsOf.get(stack.value) ?? []).map(({ name, shown }) => option(name, `${name} = ${shown}`));
      offer(output, "Choose an output…", options);
    }

    async function offerStacks() {
      const words = search.value;
      try {
        const { stacks, more } = await api("POST //catalog/outputs", { search: words, except: stackID });
        if (words !== search.value) return;
        for (const source of stacks) outputsOf.set(valueFor(source), source.outputs);
        offer(
          stack,
          "Choose a stack…",
          stacks.map((source) => option(valueFor(source), source.name)),
        );
        offerOutputs();
        if (more) search.hidden = false;
        if (more) say("These are the newest stacks. Search for an older one.");
        else say(stacks.length ? "" : "No such stack has an output that you may take.");
      } catch (problem) {
        say(sentence(problem.message));
      }
    }

    stack.addEventListener("input", () => {
      output.value = "";
      offerOutputs();
    });
    search.addEventListener("input", (event) => {
      event.stopPropagation();
      offerStacks();
    });
    offerStacks();
    const read = () => {
      if (!stack.value) throw refuse(stack, "choose a stack, and one of its outputs");
      if (!output.value) throw refuse(output, "choose an output");
      return { $output: `${stack.value}.${output.value}` };
    };
    return { node: group("picker", search, stack, output, note), read };
  };
}
