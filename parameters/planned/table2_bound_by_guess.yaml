# The clean CONV-10-50 of CIFAR-10's first split by three recipes, as a test of the one that we infer for the tables.
# Train it with --keep-weights: the weights of the 500 epochs are to ship.
dataset: cifar10
train_size: all
architecture: conv
width: 50
depths: [10]
measure_every: 20
splits: 1
seeds: 1
retries: 5
settings:
  - {recipe: text, epochs: 200}
  - {recipe: code, epochs: 220}
  - {recipe: code, augmentation: none, epochs: 500}
