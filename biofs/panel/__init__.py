"""A frozen panel: markers, transform and model in a file that scores new samples."""

from biofs.panel.panel import Panel

__all__ = ["Panel"]
