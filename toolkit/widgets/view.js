// Draws a Vega-Lite specification, and reports what is selected on it by pointer or keyboard.
const OPTIONS = { actions: false, renderer: "svg", config: { mark: { aria: false } } };
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SHORTEST_DRAG = 5; // pixels

function element(tag, className, parent) {
  const made = Object.assign(document.createElement(tag), { className });
  parent?.append(made);
  return made;
}

// Vega's vegaEmbed, which is loaded once for the page.
async function load(model) {
  const library = (await model.widget_manager.get_model(model.get("library"))).get("value");
  const address = () => URL.createObjectURL(new Blob([library], { type: "text/javascript" }));
  return (globalThis[Symbol.for(`toolkit vega ${library.length}`)] ??= import(address()));
}

// Parts the rows and the titles from the frame that holds them. While the frame stays the same, a
// chart is refilled, which is several times faster than drawing it anew.
function takeApart(json) {
  const { datasets = {}, title: heading = {}, ...spec } = JSON.parse(json);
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
  const title = typeof heading === "string" ? heading : heading.text;
  return { frame, rows, titles, title, notes: [heading.subtitle ?? []].flat().join(" ") };
}

// The marks that can be selected are those whose data have an action and a number.
const datumOf = (node) => node?.__data__?.datum ?? {};
const keyOf = ({ action, number }) => `${action} ${number}`;
function selectable(sheet) {
  return [...sheet.querySelectorAll(".role-mark > path")].filter((node) => datumOf(node).action);
}
function middleOf(node) {
  const { x, y, width, height } = node.getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2, width, height };
}

// A click selects one mark. A drag selects those in its rectangle, if the explorer takes regions.
function followPointer(sheet, model, signal) {
  let press = null;

  function stretch(event) {
    const [left, right] = [press.x, event.clientX].sort((a, b) => a - b);
    const [top, bottom] = [press.y, event.clientY].sort((a, b) => a - b);
    if (!press.band && right - left + bottom - top < SHORTEST_DRAG) return;
    press.band ??= element("div", "toolkit-band", sheet);
    press.marks ??= selectable(sheet).map((node) => ({ node, ...middleOf(node) }));
    const origin = sheet.getBoundingClientRect();
    press.band.style.cssText = `left: ${left - origin.x}px; top: ${top - origin.y}px;
      width: ${right - left}px; height: ${bottom - top}px`;
    press.inside = [];
    for (const { node, x, y, width, height } of press.marks) {
      const across = x + width / 4 >= left && x - width / 4 <= right;
      const down = y + height / 4 >= top && y - height / 4 <= bottom;
      const isInside = (across && down) || node === press.node || node === event.target;
      node.classList.toggle("toolkit-swept", isInside);
      if (isInside) press.inside.push(datumOf(node));
    }
  }

  function release(event) {
    if (!press) return;
    const { band, marks = [], inside, add } = press;
    press = null;
    band?.remove();
    for (const { node } of marks) node.classList.remove("toolkit-swept");
    if (event.type !== "pointerup" || !inside[0]?.action) return;
    const numbers = [...new Set(inside.map((datum) => datum.number))];
    model.send({ action: inside[0].action, numbers, add });
  }

  sheet.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    const { clientX: x, clientY: y, target: node, shiftKey: add } = event;
    press = { x, y, node, add, inside: [datumOf(node)] };
  });
  // JupyterLab would take Shift and a press for a selection of notebook cells.
  sheet.addEventListener("mousedown", (event) => event.shiftKey && event.stopPropagation());
  const move = (event) => press && model.get("selects_regions") && stretch(event);
  addEventListener("pointermove", move, { signal });
  addEventListener("pointerup", release, { signal });
  addEventListener("pointercancel", release, { signal });
}

// Arrow keys move a cursor among the marks, Enter or Space selects, and Escape clears.
// Returns a function that puts the cursor back after the chart has been drawn again.
function followKeyboard(sheet, model) {
  let cursor = null;
  const findCursor = () => selectable(sheet).find((node) => keyOf(datumOf(node)) === cursor);

  function showCursor(node) {
    sheet.querySelector(".toolkit-cursor")?.classList.remove("toolkit-cursor");
    node?.classList.add("toolkit-cursor");
    if (node) cursor = keyOf(datumOf(node));
  }

  function nearest(from, [dx, dy]) {
    const start = middleOf(from);
    const seen = new Set();
    let best = { node: from, distance: Infinity };
    for (const node of selectable(sheet)) {
      const datum = datumOf(node);
      if (seen.has(keyOf(datum))) continue; // the same item in another panel or layer
      seen.add(keyOf(datum));
      if (dy && datum.action !== datumOf(from).action) continue;
      const { x, y } = middleOf(node);
      const ahead = (x - start.x) * dx + (y - start.y) * dy;
      const aside = Math.abs((x - start.x) * dy + (y - start.y) * dx);
      const distance = ahead + (dx ? 20 : 1) * aside;
      if (ahead > 1 && distance < best.distance) best = { node, distance };
    }
    return best.node;
  }

  sheet.addEventListener("keydown", (event) => {
    const current = findCursor() ?? selectable(sheet)[0];
    if (!current) return;
    if (event.key in DIRECTIONS) {
      const next = nearest(current, DIRECTIONS[event.key]);
      showCursor(next);
      next.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter" || event.key === " ") {
      const { action, number } = datumOf(current);
      model.send({ action, numbers: [number], add: event.shiftKey });
    } else if (event.key === "Escape") {
      model.send({ action: "clear", numbers: [] });
    } else return;
    event.preventDefault();
    event.stopPropagation();
  });
  sheet.addEventListener("focus", () => showCursor(findCursor() ?? selectable(sheet)[0]));
  sheet.addEventListener("pointerup", ({ target }) => {
    if (datumOf(target).action) cursor = keyOf(datumOf(target));
  });
  return () => showCursor(findCursor());
}

// With no kernel, a control would move and nothing would follow. Returns a function that stops.
function watchKernel(el, model) {
  const kernel = model.widget_manager.kernel;
  function gone() {
    const outer = el.closest(".toolkit-explorer:not(.toolkit-explorer *)");
    if (!outer || outer.classList.contains("toolkit-no-kernel")) return;
    outer.classList.add("toolkit-no-kernel");
    for (const part of outer.children) part.inert = true;
    const notice = element("p", "toolkit-message toolkit-warning");
    notice.role = "alert";
    notice.textContent =
      "The kernel has stopped, so these controls no longer work. Choose Run ▸ Run All Cells.";
    outer.prepend(notice);
  }
  const check = (_, status) => /dead|restarting|terminating/.test(status) && gone();
  kernel?.statusChanged?.connect(check);
  kernel?.disposed?.connect(gone);
  return () => {
    kernel?.statusChanged?.disconnect(check);
    kernel?.disposed?.disconnect(gone);
  };
}

export default {
  render({ model, el }) {
    let shown = null;
    let drawing = false;
    el.classList.add("toolkit-chart");
    // The notes stand below the marks, which therefore stay still when the notes grow.
    const heading = element("p", "toolkit-title", el);
    const hint = element("p", "toolkit-message toolkit-hint", el);
    const sheet = element("div", "toolkit-sheet", el);
    const caption = element("p", "toolkit-caption", el);
    hint.textContent = model.get("hint");
    sheet.dataset.lmSuppressShortcuts = true; // or JupyterLab would take the keys

    const listeners = new AbortController();
    followPointer(sheet, model, listeners.signal);
    const restoreCursor = followKeyboard(sheet, model);
    const stopWatching = watchKernel(el, model);

    async function refill({ rows, titles }) {
      for (const name in rows) shown.view.data(name, rows[name]);
      for (const name in titles) shown.view.signal(name, titles[name]);
      await shown.view.resize().runAsync();
    }

    async function embed({ frame, rows, titles }) {
      const spec = { params: [], ...JSON.parse(frame), datasets: rows };
      spec.params.push(...Object.entries(titles).map(([name, value]) => ({ name, value })));
      const holder = document.createElement("div");
      const { default: vegaEmbed } = await load(model);
      const next = await vegaEmbed(holder, spec, OPTIONS);
      next.view.cleanThreshold = 0; // or Vega would keep 10,000 replaced marks of each kind
      shown?.finalize();
      shown = { ...next, frame };
      sheet.replaceChildren(holder);
    }

    async function show(parts) {
      await (shown?.frame === parts.frame ? refill(parts) : embed(parts));
      heading.textContent = parts.title ?? "";
      caption.textContent = parts.notes;
      if (!selectable(sheet).length) return;
      sheet.tabIndex = 0;
      sheet.role = "application";
      sheet.ariaLabel = `${parts.title}. Arrow keys move, Enter selects, and Escape clears.`;
      restoreCursor();
    }

    async function draw() {
      if (drawing) return; // the drawing under way will catch up with the newest
      el.ariaBusy = drawing = true;
      let json = "";
      while (json !== model.get("spec")) {
        json = model.get("spec");
        await show(takeApart(json)).catch((error) => {
          shown = null;
          sheet.textContent = `The chart could not be drawn: ${error.message}`;
        });
      }
      el.ariaBusy = drawing = false;
    }

    model.on("change:spec", draw);
    draw();
    return () => {
      listeners.abort();
      stopWatching();
      model.off("change:spec", draw);
      shown?.finalize();
      shown = null;
      el.replaceChildren();
    };
  },
};
