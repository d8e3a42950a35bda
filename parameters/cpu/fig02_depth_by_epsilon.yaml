# Figure 2: on MNIST, Figure 11's runs and their last 1 and 20 epochs.
# Elsewhere MLPs stand in, with three seeds and the last 1 and 5 epochs.
profile: cpu
train_size: 1280
architecture: mlp
width: 100
depths: [3, 5, 8, 12]
epochs: 150
milestones: [0.5, 0.7, 0.85]
augmentation: none
measure_last: 5
seeds: 3
settings:
  - dataset: mnist
    architecture: conv
    width: 50
    depths: [3, 5, 8, 10, 12]
    train_size: all
    epochs: 200
    milestones: [60, 120, 160]
    measure_every: 20
    measure_last: 20
    seeds: 1
  - {dataset: fashion-mnist}
  - {dataset: cifar10, width: 200}
