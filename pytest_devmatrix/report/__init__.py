"""Reports: results files are digested once, and written as HTML or Markdown."""

from .contents import Report, digest
from .html import to_html
from .markdown import to_markdown

__all__ = ["Report", "digest", "to_html", "to_markdown"]
