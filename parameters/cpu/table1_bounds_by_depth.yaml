# Table 1, with MLPs standing in. MNIST and Fashion-MNIST get the paper's full protocol.
# The depths stop at 10: in pilots with these epochs, networks of 15 layers didn't separate.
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
  - {dataset: mnist, epochs: 40, depths: [5, 8, 10], guesses: [0.1]}
  - {dataset: fashion-mnist, epochs: 100, depths: [5, 8, 10], guesses: [0.2]}
  - dataset: cifar10
    width: 200
    train_size: 1280
    epochs: 150
    depths: [8, 10]
    guesses: [0.4]
    splits: 5
    seeds: 2
    corruptions: 1
    attempts: 2
  # The paper's own network, as in Table 2.
  - dataset: mnist
    architecture: conv
    width: 50
    depths: [10]
    train_size: all
    epochs: 200
    milestones: [60, 120, 160]
    guesses: [0.1]
    corrupted_measure_every: 20
    splits: 2
    seeds: 1
    corruptions: 1
    attempts: 1
