"""The network, assembled from the settings."""
