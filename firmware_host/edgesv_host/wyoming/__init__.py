"""A Wyoming proxy in front of a speech-to-text service."""
