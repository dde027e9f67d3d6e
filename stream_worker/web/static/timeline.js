const LABEL_WIDTH = 84;
const LANES = { chapters: [4, 20], highlights: [30, 26], curves: [62, 48], speakers: [116, 8], axis: [130, 14] };

const speakerColour = (view, speaker) => `hsl(${(205 + 137.5 * view.speakers.indexOf(speaker)) % 360} 52% 50%)`;

function timeAt(canvas, view, event) {
  return Math.max(0, (event.offsetX - LABEL_WIDTH) / (canvas.clientWidth - LABEL_WIDTH)) * view.duration;
}

function drawTimeline(canvas, view, selectedId, playhead) {
  const width = canvas.clientWidth;
  [canvas.width, canvas.height] = [width * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
  const pen = canvas.getContext("2d");
  const style = getComputedStyle(canvas);
  const colour = (name) => style.getPropertyValue(`--${name}`);
  const x = (seconds) => LABEL_WIDTH + (seconds / Math.max(view.duration, 1)) * (width - LABEL_WIDTH);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `12px ${style.fontFamily}`;
  pen.textBaseline = "middle";

  function write(text, left, top, ink) {
    pen.fillStyle = colour(ink);
    pen.fillText(text, left, top);
  }

  function block(lane, { start, end, title }, fill, ink, outline) {
    const [top, height] = LANES[lane];
    pen.save();
    pen.beginPath();
    pen.roundRect(x(start), top, Math.max(x(end) - x(start) - 1.5, 1), height, 4);
    pen.fillStyle = colour(fill);
    pen.fill();
    if (outline) {
      [pen.strokeStyle, pen.lineWidth] = [colour(outline), 2];
      pen.stroke();
    }
    pen.clip();
    if (title && x(end) - x(start) > 40) write(title, x(start) + 7, top + height / 2 + 1, ink);
    pen.restore();
  }

  write("Chapters", 0, 14, "quiet");
  write("Highlights", 0, 43, "quiet");
  write("Content", 0, 77, "accent");
  write("Boundary", 0, 95, "warm");
  write("Speakers", 0, 120, "quiet");
  for (const chapter of view.chapters) block("chapters", chapter, "line", "ink");
  for (const gap of view.gaps) block("curves", { ...gap, title: "no audio" }, "line", "quiet");
  view.open.forEach((opened, at) => {
    block("highlights", { ...opened, end: view.open[at + 1]?.start ?? view.duration }, "wash", "ink", "warm");
  });
  for (const highlight of view.highlights) {
    const fill = { accepted: "good", rejected: "line" }[highlight.review] ?? "accent";
    block("highlights", highlight, fill, fill === "line" ? "quiet" : "panel", highlight.id === selectedId && "ink");
  }

  const [top, height] = LANES.curves;
  view.lines.forEach(([start, end, speaker], at) => {
    const content = view.curves[2 * at + 1] / 255;
    const next = Math.min(view.lines[at + 1]?.[0] ?? end, end + 5);
    pen.fillStyle = colour("wash");
    pen.fillRect(Math.floor(x(start)), top + height, Math.ceil(x(next) - x(start)) + 1, -height * content);
    if (speaker) {
      pen.fillStyle = speakerColour(view, speaker);
      pen.fillRect(x(start), LANES.speakers[0], Math.max(x(end) - x(start), 0.6), LANES.speakers[1]);
    }
  });
  pen.fillStyle = colour("warm");
  view.lines.forEach(([start], at) => pen.fillRect(x(start) - 1, top + height, 1.5, -height * (view.curves[2 * at] / 255)));

  const step = [10, 30, 60, 120, 300, 600, 1800, 3600, 7200].find((s) => x(s) - x(0) > 80) ?? 21600;
  for (let at = 0; x(at) < width - 40; at += step) write(clock(at), x(at), LANES.axis[0] + 7, "quiet");
  if (playhead !== null) {
    pen.fillStyle = colour("ink");
    pen.fillRect(x(playhead) - 0.5, 0, 1.5, LANES.axis[0]);
  }
}
