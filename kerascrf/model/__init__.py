"""Building, saving and loading the tagger's Keras model, whose layers are in `kerascrf.layers`."""
