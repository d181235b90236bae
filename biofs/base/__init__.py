"""What every layer needs: errors, types, atomic files, progress and threads."""
