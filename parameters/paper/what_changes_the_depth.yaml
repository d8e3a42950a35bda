# One network, eight ways to train it, and five seeds.
profile: paper
device: cuda
dataset: fashion-mnist
train_size: all
architecture: mlp
width: 100
depths: [8]
epochs: 200
milestones: [0.5, 0.7, 0.85]
seeds: 5
grid:
  optimizer: [sgd, adam]
  weight_decay: [0, 5e-4]
  warmup: [0, 5]
