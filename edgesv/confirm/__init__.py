"""The optional second opinion of a pretrained speaker network."""
