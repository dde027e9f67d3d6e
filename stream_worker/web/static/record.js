// Draws one record. On the served page editing.js adds the rest; the HTML report has this alone.
const PAGE_LINES = 50; // the transcript is laid out in pages, and only those in sight are rendered

const page = {
  view: null,
  selected: null, // a highlight's id
  cursor: null, // a line's index
  playhead: null,
  lines: [], // their elements
  marked: [],
  actions: () => [],
  play() {},
};

const ranked = () => page.view.highlights.toSorted((a, b) => b.interest - a.interest);
const selected = () => page.view.highlights.find((highlight) => highlight.id === page.selected);
const redraw = () => page.view && drawTimeline($("timeline"), page.view, page.selected, page.playhead);

function lineAt(seconds) {
  return Math.max(page.view.lines.findLastIndex(([start]) => start <= seconds + 0.002), 0);
}

function linesOf({ start, end }) {
  return [lineAt(start), page.view.lines.findLastIndex((line) => line[1] <= end + 0.002)];
}

function show(view) {
  view.lines = [...(page.view?.lines.slice(0, view.first) ?? []), ...view.lines];
  view.speakers = [...new Set(view.lines.map((line) => line[2]))].filter(Boolean);
  page.view = view;
  document.title = `${view.id} · livepivot`;
  $("name").textContent = view.id;
  Object.assign($("status"), { textContent: view.status, className: `badge ${view.status}`, title: view.reason ?? "" });
  $("facts").textContent = [clock(view.duration), `${view.highlights.length} highlights`,
    view.speakers.length && `${view.speakers.length} speakers`, view.status === "failed" && view.reason,
  ].filter(Boolean).join(" · ");
  addLines();
  refresh();
}

function addLines() {
  const { view, lines } = page;
  const box = $("transcript");
  const following = lines.length && box.scrollTop + box.clientHeight >= box.scrollHeight - 30;
  for (let at = lines.length; at < view.lines.length; at++) {
    const [start, , speaker, text] = view.lines[at];
    const who = el("b", {}, speaker !== view.lines[at - 1]?.[2] && speaker);
    who.style.color = speakerColour(view, speaker);
    if (at % PAGE_LINES === 0) box.append(el("div"));
    lines.push(el("p", { onclick: () => goTo(start) }, el("time", {}, clock(start)), who, el("span", { dir: "auto" }, text)));
    box.lastChild.append(lines[at]);
  }
  if (following) box.scrollTop = box.scrollHeight;
}

function card(highlight) {
  const current = highlight.id === page.selected;
  return el("li", { className: `${highlight.review ?? ""} ${current ? "selected" : ""}`, onclick: () => select(highlight) },
    el("span", { className: "interest", title: "Interest" }, Math.round(100 * highlight.interest)),
    el("div", {},
      el("h3", { dir: "auto" }, highlight.title),
      el("p", { className: "quiet" }, `${clock(highlight.start)} – ${clock(highlight.end)}`,
        highlight.review && ` · ${highlight.review}`),
      el("q", { dir: "auto" }, highlight.moment.text),
      current && el("div", { className: "actions", onclick: (event) => event.stopPropagation() }, ...page.actions(highlight))));
}

function refresh() {
  const { view } = page;
  const open = view.open.map((opened) =>
    el("li", { className: "open", onclick: () => goTo(opened.start) },
      el("span", { className: "interest" }, "●"),
      el("div", {}, el("h3", {}, opened.title), el("p", { className: "quiet" }, `under way since ${clock(opened.start)}`))));
  const cards = [...open, ...ranked().map(card)];
  if (!$("highlights").querySelector("input")) { // not while a title is being typed
    $("highlights").replaceChildren(...(cards.length ? cards : [el("p", { className: "quiet" }, `No highlights: ${view.note}.`)]));
  }
  mark();
}

function mark() {
  for (const line of page.marked) line.className = "";
  const add = ([first, last], name) => page.lines.slice(first, last + 1).map((line) => (line.classList.add(name), line));
  const highlight = selected();
  page.marked = highlight ? [...add(linesOf(highlight), "inside"), ...add(linesOf(highlight.moment), "moment")] : [];
  if (page.cursor !== null) page.marked.push(...add([page.cursor, page.cursor], "cursor"));
  redraw();
}

function goTo(seconds, block = "nearest") {
  [page.cursor, page.playhead] = [lineAt(seconds), seconds];
  page.lines[page.cursor]?.scrollIntoView({ block });
  page.play(seconds);
  mark();
}

function select(highlight, seconds = highlight.start) {
  page.selected = highlight.id;
  refresh();
  goTo(seconds, "center");
  $("highlights").querySelector(".selected")?.scrollIntoView({ block: "nearest" });
}

$("timeline").onclick = (event) => {
  const seconds = timeAt($("timeline"), page.view, event);
  const under = page.view.highlights.find(({ start, end }) => start <= seconds && seconds <= end);
  if (under) select(under, seconds);
  else goTo(seconds, "center");
};
addEventListener("resize", redraw);
if ($("embedded")) show(JSON.parse($("embedded").textContent));
