// Fetches the page again and again, and swaps it in when it has changed. What the reader has opened stays open.
const PERIOD_MS = 1500;
let shown = null;

function swap(text) {
  const fresh = new DOMParser().parseFromString(text, "text/html").querySelector("main");
  for (const details of fresh.querySelectorAll("details")) {
    details.open = document.getElementById(details.id)?.open ?? details.open;
  }
  document.querySelector("main").replaceWith(fresh);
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
