"""Evaluation, on a workstation. The runtime never imports this."""
