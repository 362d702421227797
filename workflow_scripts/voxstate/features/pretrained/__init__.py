"""Features from pretrained speech encoders."""
