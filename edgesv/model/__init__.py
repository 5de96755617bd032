"""The bundle with its calibrations, and the numbers that are set by hand. Nothing changes once it is loaded."""
