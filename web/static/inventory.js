// Lights the lines of the CI under the pointer or the focus.
function light(event) {
  const id = event.target.closest?.(".node")?.dataset.id;
  for (const edge of document.querySelectorAll(".edge")) {
    edge.classList.toggle("lit", edge.dataset.from === id || edge.dataset.to === id);
  }
}
document.addEventListener("pointerover", light);
document.addEventListener("focusin", light);

const narrow = matchMedia("(max-width: 1000px)");
function fit() {
  for (const fold of document.querySelectorAll("[data-fold-on-phone]")) fold.open = !narrow.matches;
  document.querySelector(".node.current")?.scrollIntoView({ block: "nearest", inline: "center" });
  document.querySelector(".classes [aria-current]")?.scrollIntoView({ block: "nearest", container: "nearest" });
}
narrow.addEventListener("change", fit);
fit();

// The server cuts a label to a number of letters. Only the browser knows how wide those are in its font.
const labelPadding = 8;
for (const label of document.querySelectorAll(".node text")) {
  const box = label.parentNode.querySelector("rect").getBBox();
  const room = box.x + box.width - labelPadding - label.getBBox().x;
  if (label.getComputedTextLength() <= room) continue;
  label.setAttribute("textLength", room);
  label.setAttribute("lengthAdjust", "spacingAndGlyphs");
}
