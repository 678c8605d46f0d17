"""Self-contained HTML pages of text, tables and Plotly figures. This layer knows nothing of campaigns."""

from armful.reporting.page import Report, Section

__all__ = ["Report", "Section"]
