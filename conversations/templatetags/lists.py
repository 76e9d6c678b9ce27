"""The parts that list pages share."""

from collections.abc import Iterable
from typing import Any

from django import template
from django.utils.html import escape, format_html, format_html_join
from django.utils.http import urlencode
from django.utils.safestring import SafeString

from conversations.filters import ListFilter
from conversations.tally import Tally
from replaylog.core.exactjson import as_number, as_text
from replaylog.core.text import one_line, storable

register = template.Library()

CHIPS = {
    "": "All",
    "failing": "Failing",
    "failing-only": "Failures only",
    "errors-only": "Errors only",
    "passing": "Passing",
    "unscored": "Unscored",
}


@register.filter
def thousands(number: int) -> str:
    return f"{number:,}"


@register.filter
def marked(pieces: Iterable[tuple[str, bool]]) -> SafeString:
    """A search snippet, escaped, with its hits marked."""
    html = "".join(f"<mark>{escape(text)}</mark>" if hit else escape(text) for text, hit in pieces)
    return SafeString(storable(html))


@register.simple_tag
def changed(filters: ListFilter, **changes: Any) -> str:
    """The address of the list's first page, with some parameters changed. An empty value removes one."""
    return "?" + urlencode({name: value for name, value in (filters.chosen | changes).items() if value != ""})


@register.simple_tag
def row_query(filters: ListFilter, **carried: str) -> str:
    """What a row's link carries: the filter, for previous and next, and its text, to be marked."""
    return changed(filters, q=filters.chosen.get("text", ""), **carried).removesuffix("?")


@register.simple_tag
def selection_chips(filters: ListFilter, tally: Tally) -> SafeString:
    shown = filters.chosen.get("show", "")
    return format_html_join(
        "",
        '<a class="chip" href="{}"{}>{} <span class="count">{}</span></a>',
        (
            (
                changed(filters, show=name),
                SafeString(' aria-current="true"' * (name == shown)),
                label,
                thousands(tally.count(name)),
            )
            for name, label in CHIPS.items()
            if name == shown or _says_something(name, tally)
        ),
    )


def _says_something(selection: str, tally: Tally) -> bool:
    """A list in which nothing was graded has no use for the verdicts' chips."""
    unscored = tally.count("unscored")
    return bool(unscored) if selection == "unscored" else not selection or not unscored or bool(tally.graded)


@register.simple_tag
def sort_heading(filters: ListFilter, name: str, label: str, classes: str = "") -> SafeString:
    direction = {name: "ascending", f"-{name}": "descending"}.get(filters.chosen.get("sort", ""), "none")
    link = changed(filters, sort=f"-{name}" if direction == "ascending" else name)
    return format_html('<th class="{}" aria-sort="{}"><a href="{}">{}</a></th>', classes, direction, link, label)


@register.simple_tag
def bar(tally: Tally) -> SafeString:
    parts = format_html_join("", '<rect class="{}" x="{}" width="{}" height="1"/>', tally.segments())
    return format_html(
        '<svg class="tally" viewBox="0 0 {} 1" preserveAspectRatio="none" role="img"><title>{}</title>{}</svg>',
        tally.count() or 1,
        str(tally) or "No results",
        parts,
    )


@register.filter
def score(value: Any) -> str:
    """A number to two decimals, or three where it has them. Any other score shows as it is."""
    if (number := as_number(value)) is not None:
        return f"{number:.3f}".removesuffix("0")
    return "–" if value is None else one_line(as_text(value), 200)


@register.filter
def chosen_among(filters: ListFilter, names: str) -> int:
    return sum(name in filters.chosen for name in names.split())
