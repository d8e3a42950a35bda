# Figure 18 on the paper's network, shortened, in float32.
dataset: fashion-mnist
train_size: all
architecture: conv
width: 100
depths: [10]
noise_levels: [0, 0.1, 0.25]
recipe: text
epochs: 200
measure_every: 20
seeds: 1
retries: 5
