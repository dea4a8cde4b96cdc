"""Controls written as HTML, each with the function that answers it. Users' text is escaped here."""

from collections.abc import Callable, Iterable, Mapping
from html import escape
from typing import Any

import pandas as pd

from toolkit.tables.wording import counted

_PREVIEW_COLUMNS = 40


class Form:
    """Collects HTML in order. A control's label is also the name of its action."""

    def __init__(self) -> None:
        self.actions: dict[str, Callable[..., object]] = {}
        self._parts: list[str] = []

    @property
    def html(self) -> str:
        return "".join(self._parts)

    # What stands on the page

    def add(self, *markup: str) -> None:
        self._parts += markup

    def heading(self, text: str) -> None:
        self.add(f"<h4>{escape(text)}</h4>")

    def text(self, text: str, look: str = "") -> None:
        self.add(f'<p class="{look}">{escape(text)}</p>')

    def row(self, *markup: str, look: str = "") -> None:
        self.add(f'<div class="row {look}">', *markup, "</div>")

    def field(self, label: str, control: str, help: str = "", beside: str = "") -> None:
        """Add a control between its label and its line of help."""
        after = f"<span>{beside}</span>" if beside else f"<small>{escape(help)}</small>"
        self.add(f'<div class="field"><span>{escape(label)}</span>{control}{after}</div>')

    def choice(
        self,
        label: str,
        options: Mapping[str, Any],
        value: object,
        act: Callable[[Any], object],
        help: str = "",
    ) -> None:
        self.field(label, self.select(label, options, value, act), help)

    def tick(
        self,
        label: str,
        value: bool,
        act: Callable[[bool], object] | None,
        help: str = "",
        look: str = "",
    ) -> None:
        box = self.checkbox(label, value, act)
        self.add(f'<div class="field tick {look}">{box}<small>{escape(help)}</small></div>')

    def fold(self, title: str, *markup: str) -> None:
        self.add(self.start_fold(title), *markup, "</details>")

    def start_fold(self, title: str) -> str:
        return f'<details data-action="{escape(title)}"><summary>{escape(title)}</summary>'

    # The controls themselves

    def _named(self, label: str, act: Callable[..., object] | None) -> str:
        """Register an action, and give the attributes of its control."""
        attributes = f'aria-label="{escape(label)}"'
        if act is None:
            return f"{attributes} disabled"
        self.actions[label] = act
        return f'{attributes} data-action="{escape(label)}"'

    def select(
        self, label: str, options: Mapping[str, Any], value: object, act: Callable[[Any], object]
    ) -> str:
        entries = []
        for words, option in options.items():
            is_chosen = option == value and isinstance(option, bool) == isinstance(value, bool)
            selected = " selected" if is_chosen else ""
            entries.append(f'<option value="{escape(words)}"{selected}>{escape(words)}</option>')
        attributes = self._named(label, lambda words: act(options[words]))
        return f"<select {attributes}>{''.join(entries)}</select>"

    def entry(
        self,
        label: str,
        value: object,
        act: Callable[[str], object],
        placeholder: str = "",
        kind: str = "text",
    ) -> str:
        return (
            f'<input type="{kind}" {self._named(label, act)} value="{escape(str(value))}" '
            f'placeholder="{escape(placeholder)}" spellcheck="false">'
        )

    def checkbox(self, label: str, value: bool, act: Callable[[bool], object] | None) -> str:
        checked = " checked" if value else ""
        box = f'<input type="checkbox" {self._named(label, act)}{checked}>'
        return f"<label>{box}{escape(label)}</label>"

    def button(
        self,
        label: str,
        act: Callable[[], object] | None,
        look: str = "",
        pressed: bool | None = None,
    ) -> str:
        state = "" if pressed is None else f' aria-pressed="{str(pressed).lower()}"'
        return f'<button class="{look}" {self._named(label, act)}{state}>{escape(label)}</button>'

    def upload(self, label: str, act: Callable[[str], object]) -> str:
        """Make a button for an upload. `act` gets "" at its start, and the path at its end."""
        self.actions[label] = act
        return (
            f'<button data-upload="true">{escape(label)}</button>'
            f'<input type="file" data-action="{escape(label)}" hidden>'
        )


def named(values: Iterable[Any], none: str | None = None) -> dict[str, Any]:
    """Give the options for a choice among values, with the words for choosing none of them."""
    options = {} if none is None else {none: None}
    return options | {str(value): value for value in values}


def rows_html(table: pd.DataFrame, n_rows: int, index: bool = False) -> str:
    """Write the first rows of a table, and say what is not shown."""
    shown = table.iloc[:n_rows, :_PREVIEW_COLUMNS]
    if index:
        shown = shown.reset_index(allow_duplicates=True, names=shown.index.name or "row")
    header = "".join(f"<th>{escape(str(name))}</th>" for name in shown.columns)
    body = "".join(
        "<tr>" + "".join(f"<td>{escape(value_text(value))}</td>" for value in row) + "</tr>"
        for row in shown.itertuples(index=False)
    )
    note = f"The first {len(shown)} of {counted(len(table), 'row')}"
    if table.shape[1] > _PREVIEW_COLUMNS:
        note += f", and the first {_PREVIEW_COLUMNS} of {table.shape[1]:,} columns"
    is_whole = len(shown) == len(table) and table.shape[1] <= _PREVIEW_COLUMNS
    return (
        f'<div class="scroll" tabindex="0"><table class="rows"><thead><tr>{header}</tr></thead>'
        f"<tbody>{body}</tbody></table></div>"
    ) + ("" if is_whole else f'<p class="quiet">{note}.</p>')


def value_text(value: object) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.10g}"
    text = str(value).removesuffix(" 00:00:00")
    return text if len(text) <= 40 else f"{text[:39]}…"
