// Keeps the parts of a page that are marked data-live up to date, and draws the charts. All else works without scripts.
"use strict";

const address = document.body.dataset.address;
const leastPause = 1000, patience = 15000, span = 120000;

// A node keeps no history, so the tab does. It keeps only that of the last page with charts.
const past = (() => {
  const stored = JSON.parse(sessionStorage.getItem("history") ?? "{}");
  return stored.address === address ? stored : { address, charts: {} };
})();

// roundUp gives the first of 1, 2, 5, 10, 20 … that is at least a value.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * [1, 2, 5, 10].find(step => step * power >= value);
}

function shape(name, points) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  element.setAttribute("points", points.join(" "));
  return element;
}

function draw(figure) {
  const legend = figure.querySelector("dl"), now = Date.now();
  const values = [...legend.children].map(line => Number(line.dataset.value));
  const samples = [...(past.charts[legend.id] ?? []).filter(([time]) => time > now - span), [now, values]];
  past.charts[legend.id] = samples;
  const top = roundUp(Math.max(...samples.flatMap(([, each]) => each)));
  figure.querySelector(".top").textContent = top.toLocaleString("en") + figure.dataset.unit;
  figure.querySelector("svg").replaceChildren(...values.flatMap((_, line) => {
    const points = samples.map(([time, each]) => [600 - 600 * (now - time) / span, 100 - 100 * each[line] / top]);
    return [shape("polygon", [[points[0][0], 100], ...points, [600, 100]]), shape("polyline", [points[0], ...points])];
  }));
}

function drawAll() {
  const figures = document.querySelectorAll(".chart");
  figures.forEach(draw);
  if (figures.length > 0) sessionStorage.setItem("history", JSON.stringify(past));
}

const controls = "a, button";
const identity = control => control.getAttribute("href") ?? control.form.getAttribute("action");

// update keeps the keyboard's place, and leaves a part alone while its text is selected or it is being clicked.
function update(part, fresh) {
  const selection = getSelection();
  if (part.innerHTML === fresh.innerHTML || part.matches(":active") || !selection.isCollapsed && selection.containsNode(part, true)) return;
  const focused = part.contains(document.activeElement) && document.activeElement.matches(controls) && identity(document.activeElement);
  const alike = () => [...part.querySelectorAll(controls)].filter(control => identity(control) === focused);
  const place = alike().indexOf(document.activeElement);
  part.replaceChildren(...fresh.childNodes);
  alike()[place]?.focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(address, { headers: { "X-Refresh": "true" }, signal: AbortSignal.timeout(patience) });
  if (response.redirected) return location.assign(response.url);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new RangeError(page.getElementById("failure")?.textContent ?? response.statusText);
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh) update(part, fresh);
  }
  drawAll();
}

async function follow() {
  const stale = document.getElementById("stale");
  for (let pause = leastPause, freshAt = new Date(); ;) {
    await new Promise(resolve => setTimeout(resolve, pause));
    if (document.hidden) continue;
    const began = Date.now();
    try {
      await refresh();
      freshAt = new Date();
      stale.hidden = true;
    } catch (error) {
      const cause = error instanceof RangeError ? error.message : "This node does not answer.";
      const text = `${cause} What you see is from ${freshAt.toLocaleTimeString()}.`;
      if (stale.textContent !== text) stale.textContent = text;
      stale.hidden = false;
    }
    // A large cluster is asked less often.
    pause = Math.min(Math.max(leastPause, 3 * (Date.now() - began)), 5000);
  }
}

if (document.querySelector("[data-live]")) {
  drawAll();
  follow();
}
