"use strict";

const byId = (id) => document.getElementById(id);
const SWITCHES = ["add_special_tokens", "special_as_text", "stages"];

// One request at a time, so that answers cannot overtake each other.
let busy = false;
let stale = false;

function complain(words) {
  byId("problem").textContent = words;
  byId("problem").hidden = !words;
}

async function ask() {
  const request = Object.fromEntries(SWITCHES.map((id) => [id, byId(id).checked]));
  const response = await fetch("/tokens", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ ...request, text: byId("text").value }),
  });
  const answer = await response.text();
  if (response.ok) byId("results").innerHTML = answer; // The server's template has escaped it.
  complain(response.ok ? "" : answer);
}

async function refresh() {
  stale = true;
  if (busy) return;
  byId("results").ariaBusy = busy = true;
  while (stale) {
    stale = false;
    await ask().catch(() => complain("The server does not answer. Is lodestar play running?"));
  }
  byId("results").ariaBusy = busy = false;
}

byId("controls").addEventListener("input", refresh);
refresh();
