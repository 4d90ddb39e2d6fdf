// What the forms that lead on to another page share: busy buttons, and a word on the next page of what was done.
import { toast } from "./kit.js";

let leaving = false;

/** Reports whether go has been called. */
export const isLeaving = () => leaving;

/** Loads a page, and says there what was done. */
export function go(url, said) {
  leaving = true;
  if (said) sessionStorage.setItem("said", said);
  const isHere = new URL(url, location.href).href === location.href.split("#")[0];
  if (isHere) location.reload();
  else location.assign(url);
}

export const reload = (said) => go(location.pathname + location.search, said);

/** Runs work, with the button busy meanwhile. */
export async function press(button, work, failed) {
  if (document.querySelector("[aria-busy]")) return;
  button.setAttribute("aria-busy", "true");
  await work().catch(failed);
  if (!leaving) button.removeAttribute("aria-busy");
}

addEventListener("pageshow", () => {
  leaving = false;
});

if (sessionStorage.getItem("said")) toast(sessionStorage.getItem("said"));
sessionStorage.removeItem("said");
