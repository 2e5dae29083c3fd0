"""What `mirage bench` measures: speed beside peers, large indexes, and the paper's model at full size."""
