"""Getting missing runs trained, on this machine or on a cluster."""
