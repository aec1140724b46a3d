"""The CRF interfaces of other libraries, as thin calls into `kerascrf.crf`."""
