let listed;

poll(async () => {
  const records = await request("/api/records");
  if (listed === (listed = JSON.stringify(records))) return;
  const rows = records.map((record) =>
    el("a", { href: `/records/${encodeURIComponent(record.name)}` },
      el("strong", {}, record.name),
      el("span", { className: `badge ${record.status}` }, record.status),
      el("span", { className: "quiet" }, `${clock(record.duration)} · ${record.utterances} sentences`)));
  $("records").replaceChildren(...(rows.length ? rows : [el("p", { className: "quiet" }, "No records yet.")]));
}, 2000);
