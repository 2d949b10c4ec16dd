"""The retina without disc, vessels or lesions."""
