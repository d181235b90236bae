"""The terminal UI. It follows the iteration stream and shows what `get` returns; it computes no statistics."""

from biofs.tui.app import BiofsApp, launch

__all__ = ["BiofsApp", "launch"]
