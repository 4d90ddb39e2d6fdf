// Says on a page that follows an order or an environment that it no longer can.
import { byID, element } from "./kit.js";

/** Why the page is out of date, or null while it is not. */
let outage = null;

export const isOut = () => Boolean(outage);

function explain(problem) {
  if (problem.status === 401) {
    const signIn = `/sign-in?${new URLSearchParams({ next: location.pathname })}`;
    return ["You are signed out. ", element("a", { href: signIn }, "Sign in again"), " to see how it stands."];
  }
  if ([403, 404].includes(problem.status)) return ["You may no longer see it."];
  return ["The server does not answer. This page keeps trying, and catches up when it does."];
}

/** Says that the page has lost touch with what it follows or, for null, takes that back. */
export function showOutage(problem) {
  if (Boolean(problem) === Boolean(outage) && problem?.status === outage?.status) return;
  outage = problem;
  const badge = document.querySelector("#page-head .status");
  badge.hidden = Boolean(problem);
  byID("last-seen")?.remove();
  byID("outage").replaceChildren();
  if (!problem) return;
  badge.after(element("span", { id: "last-seen", class: "badge" }, `Last seen: ${badge.textContent.toLowerCase()}`));
  const title = element("strong", {}, `This page has lost touch with the ${byID("live").dataset.subject ?? "order"}`);
  byID("outage").append(element("div", { class: "notice warn" }, title, element("p", {}, explain(problem))));
}
