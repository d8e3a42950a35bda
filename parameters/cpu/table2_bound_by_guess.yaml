# Table 2: the paper's own network on MNIST, and then MLPs as stand-ins. Its clean runs are among Table 1's.
# On Fashion-MNIST, the cell at p = 0.1 is the stress test's. On CIFAR-10, the last guess is above the pilots' test error.
profile: cpu
architecture: mlp
width: 100
train_size: 5000
milestones: [0.5, 0.7, 0.85]
augmentation: none
splits: 5
seeds: 5
corruptions: 3
attempts: 5
reading: both
settings:
  - dataset: mnist
    architecture: conv
    width: 50
    depths: [10]
    train_size: all
    epochs: 200
    milestones: [60, 120, 160]
    reading: top-layer
    guesses: [0.05, 0.075, 0.1]
    corrupted_measure_every: 20
    splits: 2
    seeds: 1
    corruptions: 1
    attempts: 1
  - {dataset: mnist, epochs: 40, depths: [10], guesses: [0.05, 0.075, 0.1]}
  - {dataset: fashion-mnist, epochs: 100, depths: [5], guesses: [0.05, 0.1, 0.2]}
  - dataset: cifar10
    width: 200
    train_size: 1280
    epochs: 150
    depths: [8]
    guesses: [0.4, 0.5, 0.8]
    splits: 5
    seeds: 2
    corruptions: 1
    attempts: 2
