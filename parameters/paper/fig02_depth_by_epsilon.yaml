# Figure 2: five initialisations, averaged over the last 1 and 20 epochs. Networks and depths are our choice.
profile: paper
device: cuda
recipe: text
train_size: all
architecture: conv
depths: [3, 5, 8, 12, 16, 20]
epochs: 500
measure_last: 20
seeds: 5
settings:
  - {dataset: mnist, width: 50}
  - {dataset: fashion-mnist, width: 100}
  - {dataset: cifar10, width: 400, recipe: code, measure_every: 10}  # the first seed is Figure 1's
