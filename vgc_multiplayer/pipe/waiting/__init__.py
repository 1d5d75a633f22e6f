"""Waiting without blocking a frame: on descriptors, threads and tasks, and across forks."""
