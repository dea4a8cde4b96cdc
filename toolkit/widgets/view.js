// Draws a Vega-Lite specification.
const OPTIONS = { actions: false, renderer: "svg", config: { mark: { aria: false } } };

// Vega's vegaEmbed, which is loaded once for the page.
async function load(model) {
  const library = (await model.widget_manager.get_model(model.get("library"))).get("value");
  const address = () => URL.createObjectURL(new Blob([library], { type: "text/javascript" }));
  return (globalThis[Symbol.for(`toolkit vega ${library.length}`)] ??= import(address()));
}

// Parts the rows and the titles from the frame that holds them. While the frame stays the same, a
// chart is refilled, which is several times faster than drawing it anew.
function takeApart(json) {
  const { datasets = {}, ...spec } = JSON.parse(json);
  const rows = {};
  const titles = {};
  const keep = (store, prefix, value) => {
    const name = prefix + Object.keys(store).length;
    store[name] = value;
    return name;
  };
  const frame = JSON.stringify(spec, function (key, value) {
    if (key === "data" && value?.name in datasets)
      return { name: keep(rows, "rows", structuredClone(datasets[value.name])) };
    if (key !== "title" || !value?.text) return value;
    const live = (text) => text && { expr: keep(titles, "title", text) };
    return { ...value, text: live(value.text), subtitle: live(value.subtitle) };
  });
  return { frame, rows, titles };
}

export default {
  render({ model, el }) {
    let shown = null;
    let drawing = false;
    el.classList.add("toolkit-chart");

    // A press, and any drag from it, gathers the marks that share the first one's action.
    let swept = null;
    function sweep(event, item) {
      const { action, number } = item?.datum ?? {};
      if (!swept || !action || action !== (swept.action ??= action)) return;
      if (!swept.numbers.includes(number)) swept.numbers.push(number);
      event.target.classList.add("toolkit-swept");
    }
    function release() {
      if (swept?.numbers.length) model.send(swept);
      swept = null;
      for (const mark of el.querySelectorAll(".toolkit-swept"))
        mark.classList.remove("toolkit-swept");
    }
    addEventListener("pointerup", release);

    async function show({ frame, rows, titles }) {
      if (shown?.frame === frame) {
        for (const name in rows) shown.view.data(name, rows[name]);
        for (const name in titles) shown.view.signal(name, titles[name]);
        return shown.view.resize().runAsync();
      }
      const spec = { params: [], ...JSON.parse(frame), datasets: rows };
      spec.params.push(...Object.entries(titles).map(([name, value]) => ({ name, value })));
      const sheet = document.createElement("div");
      const { default: vegaEmbed } = await load(model);
      const next = await vegaEmbed(sheet, spec, OPTIONS);
      next.view.cleanThreshold = 0; // or Vega would keep 10,000 replaced marks of each kind
      next.view.addEventListener("pointerdown", (event, item) => {
        swept = { action: item?.datum?.action, numbers: [], add: event.shiftKey };
        sweep(event, item);
      });
      next.view.addEventListener("pointermove", sweep);
      shown?.finalize();
      shown = { ...next, frame };
      el.replaceChildren(sheet);
    }

    async function draw() {
      if (drawing) return; // the drawing under way will catch up with the newest
      el.ariaBusy = drawing = true;
      let json = "";
      while (json !== model.get("spec")) {
        json = model.get("spec");
        await show(takeApart(json)).catch((error) => {
          shown = null;
          el.textContent = `The chart could not be drawn: ${error.message}`;
        });
      }
      el.ariaBusy = drawing = false;
    }

    model.on("change:spec", draw);
    draw();
    return () => {
      removeEventListener("pointerup", release);
      model.off("change:spec", draw);
      shown?.finalize();
      shown = null;
      el.replaceChildren();
    };
  },
};
