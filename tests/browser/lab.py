"""A real JupyterLab on this machine, in headless Chromium that can reach nothing else."""

import ast
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlparse

import nbformat
from playwright.sync_api import Browser, expect, sync_playwright

from tests.needs import browser_path

expect.set_options(timeout=30_000)

_SETTINGS = {
    # Draw every cell, not only those in view. Do not ask about news, or save at a time of its own.
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "docmanager-extension/plugin": {"autosave": False},
}

_KERNEL = "jupyterapp.shell.currentWidget.sessionContext.session.kernel"
_KERNEL_IS_IDLE = (
    "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
)
_CHART_OR_MESSAGE = ".toolkit-chart, .toolkit-message"
# Resolves once no widget is working or drawing, and what is wanted has been painted.
_SETTLED = """async (wanted) => {
    const shown = (selector) => [...document.querySelectorAll(selector)].some(
        (element) => element.checkVisibility());
    const busy = ".jp-OutputArea .progress, .toolkit-chart[aria-busy=true]";
    const deadline = performance.now() + 120000;
    const change = () => new Promise((resolve) => {
        const observer = new MutationObserver(done);
        const timer = setTimeout(done, 100);
        function done() { observer.disconnect(); clearTimeout(timer); resolve(); }
        observer.observe(document.body, { subtree: true, childList: true, attributes: true });
    });
    for (;;) {
        await new Promise(requestAnimationFrame);
        if (!shown(busy) && shown(wanted)) break;
        if (performance.now() > deadline) throw new Error("The widget never came to rest.");
        await change();  // to ask at every frame would take a core from the kernel
    }
    await new Promise(setTimeout);
}"""


def write(path, *cells):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, path)


class Lab:
    def __init__(self, page, url, token, folder):
        self.page = page
        self.outside = []  # the addresses beyond this machine that the page asked for
        self._url, self._token, self._folder = url, token, folder
        page.route(lambda url: urlparse(url).hostname != "127.0.0.1", self._block)

    def _block(self, route):
        self.outside.append(route.request.url)
        route.abort()

    def command(self, name, **arguments):
        script = "([name, args]) => jupyterapp.commands.execute(name, args).then(() => null)"
        self.page.evaluate(script, [name, arguments])

    def open(self, name):
        self.page.goto(f"{self._url}lab/tree/{self._folder}/{name}?reset&token={self._token}")
        self.page.wait_for_function(_KERNEL_IS_IDLE)

    def switch_to(self, name):
        """Close the open notebook and end its kernel, then open another with no page load."""
        if self.page.url == "about:blank":
            return self.open(name)
        self.page.evaluate(
            """async () => {
                await jupyterapp.serviceManager.sessions.shutdownAll();
                for (const widget of [...jupyterapp.shell.widgets("main")]) widget.dispose();
            }"""
        )
        self.outside.clear()
        self.command("docmanager:open", path=f"{self._folder}/{name}")
        self.page.wait_for_function(_KERNEL_IS_IDLE)

    def run_all(self):
        self.command("notebook:clear-all-cell-outputs")
        self.command("notebook:run-all-cells")
        expect(self.page.locator(".jp-InputPrompt", has_text="*")).to_have_count(0, timeout=240_000)

    def show(self, source):
        """Run this in place of the first cell, and wait for its widget's picture."""
        cell = "jupyterapp.shell.currentWidget.content.widgets[0].model.sharedModel"
        self.page.evaluate(f"(source) => {cell}.setSource(source)", source)
        self.run_all()
        assert not self.page.locator("[data-mime-type$='.stderr']").all_inner_texts()
        self.page.evaluate(_SETTLED, _CHART_OR_MESSAGE)

    def ask(self, expression):
        """Its value in the kernel, which must be one that JSON can hold."""
        reply = self.page.evaluate(
            f"""async (value) => (await {_KERNEL}.requestExecute(
                {{code: "", silent: true, user_expressions: {{value}}}}).done).content""",
            f"__import__('json').dumps({expression})",
        )["user_expressions"]["value"]
        assert reply["status"] == "ok", reply
        return json.loads(ast.literal_eval(reply["data"]["text/plain"]))

    def weigh(self):
        """The page's "Nodes", "JSEventListeners" and "JSHeapUsedSize", with no garbage."""
        # JupyterLab would update its lists of files and kernels at any time in the next minutes.
        self.command("filebrowser:refresh")
        for kind in ("kernels", "sessions"):
            self.page.evaluate(f"jupyterapp.serviceManager.{kind}.refreshRunning()")
        tools = self.page.context.new_cdp_session(self.page)
        for order in ("HeapProfiler.collectGarbage",) * 2 + ("Performance.enable",):
            tools.send(order)
        figures = tools.send("Performance.getMetrics")["metrics"]
        tools.detach()
        return {figure["name"]: figure["value"] for figure in figures}

    def milliseconds_to_redraw(self, act, shown=_CHART_OR_MESSAGE):
        """From a key press, a choice or a click until the kernel's answer has been painted."""
        self.page.evaluate(
            f"""() => {{
                let start, kinds = ["keydown", "input", "change", "pointerup"];
                const begin = () => (start ??= performance.now());
                for (const kind of kinds) addEventListener(kind, begin, true);
                window.took = null;
                const unanswered = new Set();
                function sent(_, {{ msg, direction }}) {{
                    if (start && direction == "send" && msg.header.msg_type == "comm_msg")
                        unanswered.add(msg.header.msg_id);
                }}
                {_KERNEL}.anyMessage.connect(sent);
                {_KERNEL}.iopubMessage.connect(async function hear(kernel, message) {{
                    if (message.content.execution_state != "idle") return;
                    if (!unanswered.delete(message.parent_header.msg_id) || unanswered.size) return;
                    kernel.iopubMessage.disconnect(hear);
                    kernel.anyMessage.disconnect(sent);
                    for (const kind of kinds) removeEventListener(kind, begin, true);
                    window.answered = performance.now() - start;
                    await ({_SETTLED})({shown!r});
                    window.took = performance.now() - start;
                }});
            }}"""
        )
        act()
        return self.page.wait_for_function("window.took", polling=50).json_value()

    def choose(self, description, entry):
        self.page.get_by_label(description, exact=True).select_option(label=entry)

    def drag(self, start, end):
        """From the middle of one element to that of another."""
        start.hover(force=True)
        self.page.mouse.down()
        box = end.bounding_box()
        self.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=30)
        self.page.mouse.up()

    def move_a_control(self, step=1):
        """Move the first slider, or else choose another entry of the first dropdown."""
        slider = self.page.locator(
            ".jp-OutputArea .noUi-target:not([disabled]):visible .noUi-handle"
        )
        if slider.count():
            now, low, high = (
                slider.first.get_attribute(f"aria-value{end}") for end in ("now", "min", "max")
            )
            up = now == low or (now != high and step % 2)
            return slider.first.press("ArrowRight" if up else "ArrowLeft")
        return self.page.locator(".jp-OutputArea select").first.select_option(index=step % 2)


class _Running(NamedTuple):
    root: Path
    url: str
    token: str
    browser: Browser


_running = []  # the server and browser that `jupyterlab` uses, while there are any


@contextmanager
def _server(root, token):
    """Serve `root`, which also takes the server's own files. Gives the address."""
    home = root / ".home"
    for name, settings in _SETTINGS.items():
        path = home / "lab/user-settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(settings))
    places = {"JUPYTER_CONFIG_DIR": str(home), "JUPYTER_RUNTIME_DIR": str(home)}
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--expose-app-in-browser",
        "--LabApp.extension_manager=readonly",
    ]
    with open(home / "log", "w") as log:
        server = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *options],
            cwd=root,
            env=os.environ | places | {"JUPYTER_TOKEN": token},
            stderr=log,
        )
    try:
        deadline = time.monotonic() + 90
        while not list(home.glob("jpserver-*-open.html")):
            assert server.poll() is None and time.monotonic() < deadline, (home / "log").read_text()
            time.sleep(0.05)
        yield json.loads(next(home.glob("jpserver-*.json")).read_text())["url"]
    finally:
        server.terminate()
        server.wait()


@contextmanager
def server_and_browser():
    """Start one server and one browser, unless they are running. Every `jupyterlab` shares them."""
    if _running:
        yield _running[0]
        return
    token = secrets.token_hex()
    with (
        tempfile.TemporaryDirectory() as root,
        _server(Path(root), token) as url,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=browser_path())
        _running.append(_Running(Path(root), url, token, browser))
        try:
            yield _running[0]
        finally:
            _running.clear()


@contextmanager
def jupyterlab(folder, height=900):
    """A new page for the notebooks in `folder`. Their kernels end with it."""
    with server_and_browser() as (root, url, token, browser):
        link = root / secrets.token_hex(4)
        link.symlink_to(Path(folder).resolve(), target_is_directory=True)
        with browser.new_context(viewport={"width": 1280, "height": height}) as context:
            page = context.new_page()
            page.set_default_timeout(90_000)
            try:
                yield Lab(page, url, token, link.name)
            finally:
                page.close()
                headers = {"Authorization": f"token {token}"}
                for session in context.request.get(f"{url}api/sessions", headers=headers).json():
                    if session["path"].startswith(f"{link.name}/"):
                        context.request.delete(
                            f"{url}api/sessions/{session['id']}", headers=headers
                        )
