import { Box } from "./box.js";

const byId = (id) => document.getElementById(id);
const [results, problem] = [byId("results"), byId("problem")];
const switches = [...document.querySelectorAll(".switches input")];
const box = new Box(byId("text"));
const LONGEST_PAUSE = 400;
const NARROWEST_COLUMN = 240;

let newest = new AbortController();
// The server cannot drop work that it has begun, so the slower it answers, the later it is asked.
let pause = 0;

function state() {
  const on = Object.fromEntries(switches.map((each) => [each.id, each.checked]));
  return { ...on, text: box.text };
}

function keep() {
  try {
    sessionStorage.setItem("state", JSON.stringify(state()));
  } catch {
    // Storage is full or switched off, and the page works without it.
  }
}

function restore() {
  try {
    const kept = JSON.parse(sessionStorage.getItem("state"));
    box.text = kept.text;
    for (const each of switches) each.checked = kept[each.id];
  } catch {
    // Nothing was kept.
  }
}

function show({ page = "", words = "", mayPass = false }) {
  results.innerHTML = page; // The server's template has escaped it.
  results.setAttribute("aria-busy", false);
  problem.hidden = !words;
  problem.firstElementChild.textContent = words;
  byId("retry").hidden = !mayPass;
  const spoken = [...results.querySelectorAll(".counts h2, .count")];
  byId("summary").textContent = spoken.map((each) => each.textContent).join(" ");
}

async function ask(dropped) {
  const seconds = Number(results.dataset.patience);
  const late = AbortSignal.timeout(seconds * 1000);
  try {
    const response = await fetch("/tokens", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(state()),
      signal: AbortSignal.any([dropped, late]),
    });
    const answer = await response.text();
    return response.ok ? { page: answer } : { words: answer };
  } catch {
    const words = late.aborted
      ? `The server gave no answer in ${seconds} seconds.`
      : "The server cannot be reached. Is lodestar play still running?";
    return { words, mayPass: true };
  }
}

async function refresh() {
  newest.abort();
  const { signal } = (newest = new AbortController());
  results.setAttribute("aria-busy", true);
  byId("returns").hidden = !box.text.includes("\r");
  await new Promise((resolve) => setTimeout(resolve, pause));
  if (signal.aborted) return;
  const began = performance.now();
  const outcome = await ask(signal);
  const took = performance.now() - began;
  pause = Math.min(signal.aborted ? pause + took : took, LONGEST_PAUSE);
  if (!signal.aborted) show(outcome);
}

function layOut() {
  const isCramped = results.clientWidth < NARROWEST_COLUMN * results.dataset.sides;
  results.classList.toggle("stacked", isCramped);
}

addEventListener("resize", layOut);
byId("controls").addEventListener("input", ({ target }) => {
  keep();
  if (target.id !== "ids") refresh();
});
byId("plain").addEventListener("click", () => {
  box.text = byId("text").value;
  byId("text").focus();
  keep();
  refresh();
});
byId("retry").addEventListener("click", refresh);
restore();
layOut();
refresh();
