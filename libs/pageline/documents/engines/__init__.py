"""Recognition engines, each behind the Engine protocol."""
