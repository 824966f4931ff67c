// What the browsers of answers and of rollouts share. Text from models and data reaches the page only as text nodes.
function unpackedRuns(id) {
  return Promise.all(JSON.parse(document.getElementById(id).textContent).map(unpacked));
}

async function unpacked({ packed, ...run }) {
  const binary = atob(packed);
  const bytes = new Uint8Array(binary.length).map((_, place) => binary.charCodeAt(place));
  const text = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
  const rows = text.split("\n").filter(Boolean).map((line) => JSON.parse(line));
  return { ...run, rows: rows.sort((a, b) => a.place - b.place) };
}

function element(tag, className, children) {
  const made = Object.assign(document.createElement(tag), { className });
  for (const child of children) made.append(child);
  return made;
}

function offer(select, names, chosen) {
  select.replaceChildren(...names.map((name, index) => new Option(name, index)));
  select.value = Math.max(0, chosen);
}

function verdictLine(words, { outcome, answer }) {
  return element("div", outcome === "right" ? "verdict right" : "verdict", [words, answer === null ? "" : ` (${answer})`]);
}

function problemCard({ id, gold }, remarks, question, answers) {
  const heading = [id, ...remarks, ...(gold === null ? [] : [`gold: ${gold}`])];
  return element("article", "", [
    element("div", "note", [heading.join(" · ")]),
    question,
    element("div", "answers", answers),
  ]);
}
