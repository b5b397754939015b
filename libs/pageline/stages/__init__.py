"""What the work stages share: running a task, and the objects that it reads and writes."""
