"""The `biofs` command. It shows and asks, and computes nothing."""

from biofs.cli.app import main

__all__ = ["main"]
