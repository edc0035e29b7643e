// Puts a point's sentence beside the pointer, and keeps it within the window.
const GAP = 14;
const MARGIN = 4;

function placeSentence(event) {
  const point = event.target;
  if (!point.classList?.contains("point")) return;
  const tip = point.nextElementSibling;
  tip.classList.add("beside");
  const dot = point.getBoundingClientRect();
  const x = dot.left + dot.width / 2;
  const y = dot.top + dot.height / 2;
  const { clientWidth, clientHeight } = document.documentElement;
  tip.style.left = tip.style.top = "0";
  const { width, height } = tip.getBoundingClientRect();
  const top = y + GAP + height + MARGIN <= clientHeight ? y + GAP : y - GAP - height;
  tip.style.left = `${Math.max(MARGIN, Math.min(x + GAP, clientWidth - width - MARGIN))}px`;
  tip.style.top = `${Math.max(MARGIN, top)}px`;
}

// A sentence that was tapped would stay behind when the page moves.
function dropSentence() {
  if (document.activeElement?.classList.contains("point")) document.activeElement.blur();
}

document.addEventListener("mouseover", placeSentence);
document.addEventListener("focusin", placeSentence);
document.addEventListener("scroll", dropSentence, true);
