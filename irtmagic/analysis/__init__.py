"""What follows from fitted items: summaries, person scores and model comparison."""
