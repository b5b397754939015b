"""Checks of an installation. They change nothing, and each finding comes with its fix."""
