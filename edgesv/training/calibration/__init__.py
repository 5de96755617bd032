"""Fitting of the fusion, the risk and every level, in simulated homes."""
