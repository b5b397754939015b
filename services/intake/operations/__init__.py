"""What operators can ask of the pipeline. Nothing here gives out content."""
