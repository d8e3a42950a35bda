# Not in the paper: Figure 1's networks under both recipes. The text runs are Figure 1's own.
profile: paper
device: cuda
dataset: cifar10
train_size: all
architecture: conv
width: 400
depths: [3, 5, 8, 12, 16, 20]
epochs: 500
measure_every: 10
seeds: 1
settings:
  - {recipe: text}
  - {recipe: code}
