# One network, eight ways to train it, and three seeds.
profile: cpu
dataset: fashion-mnist
train_size: 10000
architecture: mlp
width: 100
depths: [8]
epochs: 100
milestones: [0.5, 0.7, 0.85]
seeds: 3
grid:
  optimizer: [sgd, adam]
  weight_decay: [0, 5e-4]
  warmup: [0, 5]
