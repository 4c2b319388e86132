// Fetches the page again and again, and swaps in what has changed. The reader's focus, scrolling and open folds stay.
const PERIOD_MS = 1500;
let shown = null;

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const children = [...fresh.childNodes];
  if (old.cloneNode().isEqualNode(fresh.cloneNode()) && old.childNodes.length === children.length) {
    [...old.childNodes].forEach((child, i) => patch(child, children[i]));
  } else {
    old.replaceWith(fresh);
  }
}

function swap(text) {
  const fresh = new DOMParser().parseFromString(text, "text/html").querySelector("main");
  for (const details of fresh.querySelectorAll("details")) {
    details.open = document.getElementById(details.id)?.open ?? details.open;
  }
  patch(document.querySelector("main"), fresh);
  shown = text;
}

async function refresh() {
  if (!document.hidden && getSelection().isCollapsed) {
    const response = await fetch(location.href, { cache: "no-store" }).catch(() => null);
    const text = response?.ok ? await response.text().catch(() => null) : null;
    if (text !== null && text !== shown) swap(text);
    const light = document.getElementById("live");
    light.className = light.textContent = text === null ? "offline" : "live";
  }
  setTimeout(refresh, PERIOD_MS);
}

refresh();
