"""Results that explain themselves in a notebook and at a prompt."""

from html import escape
from typing import Any, ClassVar

import pandas as pd


class Result:
    """A subclass gives `_parts`, its sentences and tables, and names its function in `charts`."""

    _chart: ClassVar[str | None] = None

    def _parts(self) -> list[str | pd.DataFrame]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(
            part if isinstance(part, str) else part.to_string(float_format="{:.3f}".format)
            for part in self._parts()
        )

    def _repr_html_(self) -> str:
        body = "".join(
            f"<p>{escape(part)}</p>"
            if isinstance(part, str)
            else part.to_html(float_format="{:.3f}".format, border=0).replace(
                "<td>", '<td style="white-space: nowrap">'
            )
            for part in self._parts()
        )
        # These classes stop JupyterLab from reading a name such as "$ a $" as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    def _ipython_display_(self) -> None:
        from IPython.display import display

        from toolkit import charts

        bundle: dict[str, Any] = {"text/plain": repr(self), "text/html": self._repr_html_()}
        display(bundle, raw=True)
        if self._chart:
            display(getattr(charts, self._chart)(self))
