"use strict";
// Text from a run only ever reaches the page as a text node, through these functions.
const byId = (id) => document.getElementById(id);
const index = JSON.parse(byId("index").textContent);

async function unpack(id) {
  const bytes = Uint8Array.from(atob(byId(id).textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// By their places in `index.rows`. Each chunk is unpacked once.
function tasksAt(numbers) {
  const chunks = {};
  const chunk = (place) => (chunks[place] ??= unpack(`chunk-${place}`));
  return Promise.all(numbers.map(async (number) => (await chunk(Math.floor(number / index.chunk)))[number % index.chunk]));
}

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

function link(text, state) {
  const node = element("a", "", text);
  node.href = `#${new URLSearchParams(state)}`;
  return node;
}

// A long attempt has many long texts, so they are drawn only when asked for.
function folded(className, label, draw, open = false) {
  const node = element("details", className, element("summary", "", label));
  const fill = () => node.append(element("div", "", draw()));
  if (open) fill();
  else node.addEventListener("toggle", fill, { once: true });
  node.open = open;
  return node;
}

// Of a long text, its two ends: a question or an error often comes last.
function shortened(className, text) {
  const start = text.slice(0, 600).split("\n").slice(0, 9).join("\n");
  const end = text.slice(-300).split("\n").slice(-4).join("\n");
  const left = text.length - start.length - end.length;
  if (left < 200) return text && element("pre", className, text);
  const more = element("button", "more", `Show ${counted(left, "more character")}`);
  const node = element("pre", className, `${start}\n`, more, `\n${end}`);
  more.onclick = () => node.replaceChildren(text);
  return node;
}

function armName(arm) {
  const swatch = element("span", "swatch");
  swatch.style.background = index.colours[arm];
  return element("span", "name", swatch, index.arms[arm]);
}

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const nameOf = ({ id, seed, stream }) => (seed === null ? id : `${id} (${stream ? `stream ${stream}` : `seed ${seed}`})`);
