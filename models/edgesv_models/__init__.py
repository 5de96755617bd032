"""Data that ships with edgesv: the default bundle, the recipes and the demo's synthetic clips."""

from pathlib import Path

DEFAULT_BUNDLE = Path(__file__).parent / "default"
RECIPES = Path(__file__).parent / "recipes"
DEMO = Path(__file__).parent / "demo"
