// Shows HTML from the kernel, and reports what is done to the elements that have a data-action.
const CHUNK = 2_000_000; // bytes. JupyterLab drops the connection at a message of 10 MB.

// Changes only what differs, so that the focus, the scrolling and open folds survive.
function patch(parent, wanted) {
  const nodes = [...wanted.childNodes];
  nodes.forEach((next, index) => {
    const node = parent.childNodes[index];
    if (!node) parent.append(next);
    else if (node.nodeName !== next.nodeName || node.dataset?.action !== next.dataset?.action)
      node.replaceWith(next);
    else if (node.nodeType === Node.TEXT_NODE) node.data = next.data;
    else patchElement(node, next);
  });
  while (parent.childNodes.length > nodes.length) parent.lastChild.remove();
}

function patchElement(node, next) {
  const { value, checked } = next;
  for (const { name } of [...node.attributes])
    if (!next.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  for (const { name, value: text } of next.attributes)
    if (node.getAttribute(name) !== text) node.setAttribute(name, text);
  patch(node, next);
  if (node.type === "checkbox") node.checked = checked;
  else if (node.nodeName === "SELECT") node.value = value;
  else if (node.nodeName === "INPUT" && node.type !== "file" && !node.isBeingTyped)
    node.value = value;
}

export default {
  render({ model, el }) {
    el.classList.add("toolkit-page", "tex2jax_ignore", "mathjax_ignore");
    el.dataset.lmSuppressShortcuts = true; // or JupyterLab would take the keys
    const waiting = new Map();

    function draw() {
      const template = document.createElement("template");
      template.innerHTML = model.get("html");
      patch(el, template.content);
    }

    // Sends a message, and resolves with the kernel's reply to it.
    function ask(message, buffers) {
      const ticket = Math.random();
      model.send({ ...message, ticket }, undefined, buffers);
      return new Promise((resolve) => waiting.set(ticket, resolve));
    }

    function hear(message, buffers) {
      waiting.get(message.ticket)?.({ ...message, buffers });
      waiting.delete(message.ticket);
    }

    async function upload(action, file) {
      const id = Math.random();
      let start = 0;
      do {
        const slice = file.slice(start, start + CHUNK);
        const bytes = await slice.arrayBuffer().catch(() => null);
        const part = { action, id, name: file.name, size: file.size, start, failed: !bytes };
        const reply = await ask({ upload: part }, bytes ? [bytes] : []);
        if (!reply.wanted) return;
        start += CHUNK;
      } while (start < file.size);
    }

    // The file comes through the kernel, whose folder the page does not know.
    async function open(link) {
      const name = link.dataset.file;
      const tab = name.endsWith(".html") ? window.open() : null;
      const { buffers } = await ask({ download: name });
      if (!buffers?.length) return tab?.close();
      const href = URL.createObjectURL(new Blob(buffers, { type: tab ? "text/html" : "" }));
      if (tab) tab.location = href;
      else Object.assign(document.createElement("a"), { href, download: name }).click();
    }

    el.addEventListener("click", (event) => {
      const link = event.target.closest("a[data-file]");
      const button = event.target.closest("button");
      if (link) {
        event.preventDefault();
        open(link);
      } else if (button?.dataset.upload) button.nextElementSibling.click();
      else if (button?.dataset.action) model.send({ action: button.dataset.action });
    });

    function commit(input) {
      if (!input.isBeingTyped) return;
      input.isBeingTyped = false;
      model.send({ action: input.dataset.action, value: input.value });
    }

    // In a notebook, Enter does not by itself make a text box report its change.
    el.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      if (event.target.type === "text") commit(event.target);
      event.stopPropagation();
    });

    el.addEventListener("change", ({ target }) => {
      const { action } = target.dataset;
      if (target.type === "search") return;
      if (target.type === "text") commit(target);
      else if (target.type === "file") {
        if (target.files.length) upload(action, target.files[0]);
        target.value = ""; // so that the same file can be chosen again
      } else {
        model.send({ action, value: target.type === "checkbox" ? target.checked : target.value });
      }
    });

    let pause;
    el.addEventListener("input", ({ target }) => {
      target.isBeingTyped = true;
      if (target.type !== "search") return;
      clearTimeout(pause);
      const search = () => model.send({ action: target.dataset.action, value: target.value });
      pause = setTimeout(search, 200);
    });
    el.addEventListener("focusout", ({ target }) => (target.isBeingTyped = false));

    model.on("change:revision", draw);
    model.on("msg:custom", hear);
    draw();
    return () => {
      model.off("change:revision", draw);
      model.off("msg:custom", hear);
    };
  },
};
