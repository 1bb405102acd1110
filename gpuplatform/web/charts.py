"""Plotly figures. `static/js/charts.js` draws them and gives them their colours."""

import json
from html import escape

from plotly import graph_objects as go
from plotly.utils import PlotlyJSONEncoder


def figure_json(figure: go.Figure) -> str:
    """For components/chart.html. Plotly's own theme is left out, as the page's replaces it."""
    whole = figure.to_plotly_json()
    whole["layout"].pop("template", None)
    return json.dumps(whole, cls=PlotlyJSONEncoder, separators=(",", ":"))


def as_text(name: str) -> str:
    """Plotly reads tags and links in a label, and %{...} in a hover text. A user's text must stay text."""
    return escape(name, quote=False).replace("%", "&#37;")
