"""From blocks of speech to decisions: split, then judge."""
