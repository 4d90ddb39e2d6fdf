// Reveals or copies a sensitive output. Its value is not in the page until then.
import { written } from "./controls.js";
import { api, copy, sentence, toast } from "./kit.js";

for (const button of document.querySelectorAll("[data-secret]")) {
  const cell = button.closest("tr").querySelector(".value");
  const masked = cell.textContent;
  const read = async () => written((await api(`GET ${button.dataset.route}`)).value);
  button.addEventListener("click", async () => {
    try {
      if (button.dataset.secret === "copy") return await copy(await read());
      const shows = button.ariaPressed !== "true";
      cell.textContent = shows ? await read() : masked;
      button.ariaPressed = String(shows);
    } catch (problem) {
      toast(sentence(problem.message));
    }
  });
}
