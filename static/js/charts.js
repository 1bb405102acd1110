// Draws each components/chart.html, in the colours of the design tokens. A figure names one as "var(--bad)".
(() => {
  if (window.drawCharts) return window.drawCharts(); // a second fragment brought this script again
  const plotlyUrl = document.currentScript.dataset.plotly;
  const drawn = new Map(); // the element -> its figure as JSON
  let loading;

  const token = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

  // As it loads, Plotly adds an inline style for its maps, which the page's policy refuses with an error, unless
  // it finds an element named by that style's hash. We draw no maps, and the hash changes with each release.
  const loadPlotly = () => (loading ??= new Promise((onload, onerror) => {
    const find = document.getElementById.bind(document);
    document.getElementById = (id) => (/^[0-9a-f]{64}$/.test(id) ? document.head : find(id));
    document.head.append(Object.assign(document.createElement("script"), { src: plotlyUrl, onload, onerror }));
  }).finally(() => delete document.getElementById));

  function theme() {
    const axis = { automargin: true, gridcolor: token("--line"), linecolor: token("--line"), zerolinecolor: token("--line") };
    return {
      layout: {
        paper_bgcolor: "rgba(0,0,0,0)",
        plot_bgcolor: "rgba(0,0,0,0)",
        font: { family: token("--font"), size: 12, color: token("--muted") },
        colorway: [1, 2, 3, 4, 5, 6, 7, 8].map((number) => token(`--series-${number}`)),
        margin: { l: 8, r: 8, t: 8, b: 8 },
        legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
        hoverlabel: { bgcolor: token("--surface"), bordercolor: token("--line-strong"), font: { color: token("--text") } },
        dragmode: false, // so that a finger scrolls the page
        xaxis: { ...axis, showgrid: false },
        yaxis: axis,
      },
    };
  }

  async function draw(element) {
    await loadPlotly();
    if (!element.isConnected) return;
    const colour = (key, value) => (/^var\(--[\w-]+\)$/.test(value) && key.includes("color") ? token(value.slice(4, -1)) : value);
    const { data, layout } = JSON.parse(drawn.get(element), (key, value) => (typeof value === "string" ? colour(key, value) : value));
    await Plotly.react(element, data, { ...layout, template: theme() }, { responsive: true, displayModeBar: false });
    element.removeAllListeners("plotly_click");
    element.on("plotly_click", follow);
    element.dataset.drawn = "";
  }

  // A trace with meta.href leads there. "{0}" in it stands for the first value of the point's customdata.
  function follow({ points: [point] }) {
    const href = point.data.meta?.href;
    if (href) location.assign(href.replace(/\{(\d)\}/g, (_, index) => encodeURIComponent(point.customdata[index])));
  }

  window.drawCharts = () => {
    for (const element of drawn.keys()) {
      if (element.isConnected) continue;
      window.Plotly?.purge(element);
      drawn.delete(element);
    }
    for (const element of document.querySelectorAll(".chart[data-figure]")) {
      if (drawn.get(element) === element.dataset.figure) continue;
      drawn.set(element, element.dataset.figure);
      draw(element);
    }
  };

  document.addEventListener("htmx:afterSwap", window.drawCharts);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawn.forEach((_, element) => draw(element)));
  window.drawCharts();
})();
