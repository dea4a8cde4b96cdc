// Draws a Vega-Lite specification. vl-convert bundles this with vegaEmbed.
export default {
  render({ model, el }) {
    let shown = null;
    let drawing = false;
    el.classList.add("toolkit-chart");

    async function draw() {
      if (drawing) return; // the drawing under way will catch up with the newest
      drawing = true;
      let spec;
      while (spec !== model.get("spec")) {
        spec = model.get("spec");
        if (!spec) continue;
        const sheet = document.createElement("div");
        let next = null;
        try {
          next = await vegaEmbed(sheet, JSON.parse(spec), { actions: false, renderer: "svg" });
        } catch (error) {
          sheet.textContent = `The chart could not be drawn: ${error.message}`;
        }
        shown?.finalize();
        shown = next;
        el.replaceChildren(sheet);
      }
      drawing = false;
    }

    model.on("change:spec", draw);
    draw();
    return () => shown?.finalize();
  },
};
