"""A run as one HTML file."""

from biofs.report.page import write_report

__all__ = ["write_report"]
