# Figure 19: the paper's network, for the first 200 of its 500 epochs. The clean run is Figure 11's.
profile: cpu
dataset: mnist
train_size: all
architecture: conv
width: 50
depths: [10]
noise_levels: [0, 0.1, 0.25, 0.75]
epochs: 200
measure_every: 20
measure_last: 20
retries: 0  # the run at 75% is dead, and the next seed is not recorded
