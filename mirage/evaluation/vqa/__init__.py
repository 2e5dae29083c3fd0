"""The paper's other benchmarks. ``benchmarks.py`` holds the table that the rest serves."""
