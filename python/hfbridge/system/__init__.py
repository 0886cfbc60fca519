"""Threads, worker processes, memory and temporary folders."""
