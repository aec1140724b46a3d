"""A BiLSTM-CRF sequence tagger, and a CRF for Keras 3."""
