"""The report's HTML. It is kept plain, so that it prints well and a word processor can read it."""

import base64
import io
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from html import escape
from typing import Any, NamedTuple

import pandas as pd
from PIL import Image

from toolkit.charts.gateway import drafting, in_worker, picture
from toolkit.runtime.progress import Progress

PAGE_WIDTH = 640  # pixels, which fit between the margins of A4 and of US letter
_PLACEHOLDER = "<!--pictures {}-->"  # no text can look like it, since all text is escaped

_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
@page {{ margin: 18mm; }}
body {{ font-family: Arial, sans-serif; font-size: 10.5pt; color: #1a1a1a; }}
@media screen {{ body {{ max-width: 800px; margin: 2em auto; padding: 0 1em; }} }}
p, li {{ line-height: 1.4; overflow-wrap: anywhere; }}
h1 {{ font-size: 19pt; }}
h2 {{ font-size: 14pt; margin-top: 1.6em; break-after: avoid; }}
h3 {{ font-size: 11pt; margin-top: 1.4em; break-after: avoid; }}
table {{ border-collapse: collapse; border: none; font-size: 8.5pt; margin: 0.8em 0; }}
th, td {{ border: none; border-bottom: 1px solid #d8d8d8; font-size: 8.5pt; vertical-align: top; }}
th {{ border-top: 1px solid #1a1a1a; border-bottom: 1px solid #1a1a1a; vertical-align: bottom; }}
tr, img {{ break-inside: avoid; }}
p:has(+ p > img) {{ break-after: avoid; }}
img {{ max-width: 100%; height: auto; max-height: 235mm; object-fit: contain; }}
img {{ vertical-align: top; }}
pre {{ background: #f5f5f5; padding: 1em; white-space: pre-wrap; font-size: 8.5pt; }}
.warnings {{ border-left: 4px solid #D55E00; padding-left: 1em; }}
</style></head><body><h1>{title}</h1>
{body}
</body></html>"""


def page(title: str, body: str) -> str:
    return _PAGE.format(title=escape(title), body=body)


def heading(text: str, level: int = 2) -> str:
    return f"\n<h{level}>{escape(text)}</h{level}>\n"


def paragraph(*sentences: str) -> str:
    text = " ".join(filter(None, sentences))
    return f"<p>{escape(text)}</p>\n" if text else ""


def bullets(items: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{escape(item)}</li>" for item in items) + "</ul>\n"


def code_block(code: str) -> str:
    return f"<pre>{escape(code)}</pre>\n" if code else ""


def table(texts: pd.DataFrame, corner: str = "") -> str:
    """Write a table of text, with one row of headings and no merged cells.

    Its layout is in attributes, because a word processor ignores most of a style sheet.
    """

    def row(tag: str, first: object, others: Iterable[object]) -> str:
        cells = [f'<{tag} align="left">{escape(str(first))}</{tag}>']
        cells += [f'<{tag} align="right">{escape(str(text))}</{tag}>' for text in others]
        return f"<tr>{''.join(cells)}</tr>\n"

    body = "".join(row("td", label, values) for label, *values in texts.itertuples())
    return (
        '<table width="100%" border="1" frame="hsides" rules="rows" cellpadding="4">'
        f"<thead>{row('th', corner, texts.columns)}</thead><tbody>{body}</tbody></table>\n"
    )


def indented(text: str, depth: int = 1) -> str:
    """Indent with no-break spaces, which survive a paste."""
    return "\N{NO-BREAK SPACE}" * 4 * depth + text


class _Drawings(NamedTuple):
    threads: ThreadPoolExecutor
    rows: list[Future[str]]


_drawings: ContextVar[_Drawings] = ContextVar("drawings")


def with_pictures(write: Callable[[], str]) -> str:
    """Give the HTML of `write`, whose pictures other processes draw while it goes on."""
    drawings = _Drawings(ThreadPoolExecutor(4), [])  # they feed those processes, and compress
    token = _drawings.set(drawings)
    try:
        with drafting():
            text = write()
        with Progress("Drawing", len(drawings.rows)) as progress:
            for number, row in enumerate(drawings.rows):
                text = text.replace(_PLACEHOLDER.format(number), row.result())
                progress.advance()
        return text
    finally:
        _drawings.reset(token)
        drawings.threads.shutdown(wait=False, cancel_futures=True)


def images(*charts: Any) -> str:
    """Start to draw a row of charts, and give the text that `with_pictures` replaces with it."""
    threads, rows = _drawings.get()
    rows.append(threads.submit(_row_of_images, [chart.to_dict(validate=False) for chart in charts]))
    return _PLACEHOLDER.format(len(rows) - 1)


def _row_of_images(specs: list[dict[str, Any]]) -> str:
    """Draw charts side by side, made smaller if the page is too narrow for them."""
    drawn = [picture(spec, in_worker) for spec in specs]
    widths = [sizes["image/png"]["width"] for _, sizes in drawn]
    scale = min(1, PAGE_WIDTH / sum(widths))
    tags = []
    for (output, _), width in zip(drawn, widths, strict=True):
        png = output["image/png"]
        own_width, own_height = Image.open(io.BytesIO(base64.b64decode(png))).size
        width = int(width * scale)
        tags.append(
            f'<img alt="{escape(output["text/plain"])}" width="{width}" '
            f'height="{round(width * own_height / own_width)}" src="data:image/png;base64,{png}">'
        )
    return f"<p>{''.join(tags)}</p>\n"
