"""Showing results files: as an HTML or Markdown report, or as the difference between two."""

from .contents import Report, report_of
from .html import to_html
from .markdown import to_markdown

__all__ = ["Report", "report_of", "to_html", "to_markdown"]
