# Figure 4, with the paper's network, data and training, and fewer networks.
profile: cpu
train_size: 5000
architecture: conv
width: 50
depths: [10]
epochs: 20
seeds: 24
settings:
  - {dataset: mnist}
  - {dataset: fashion-mnist}
