"""A transformer that is fine-tuned on the training text, to teach the tagger."""
