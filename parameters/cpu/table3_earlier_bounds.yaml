# Table 3: the paper's own network on MNIST, on the first split. Then MLPs, which stand in on all three data sets.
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
reading: top-layer
settings:
  - dataset: mnist
    train_size: all
    architecture: conv
    width: 50
    depths: [15]
    epochs: 200
    milestones: [60, 120, 160]
    guesses: [0.1]
    corrupted_measure_every: 20
    splits: 1
    seeds: 1
    attempts: 1
    attempted_trials: 0
    search_epochs: 35
    search_blocks: 3
  - {dataset: mnist, epochs: 40, depths: [10], guesses: [0.1]}
  - {dataset: fashion-mnist, epochs: 100, depths: [10], guesses: [0.2]}
  - dataset: cifar10
    width: 200
    train_size: 1280
    epochs: 150
    depths: [10]
    guesses: [0.4]
    splits: 5
    seeds: 2
    corruptions: 1
    attempts: 2
