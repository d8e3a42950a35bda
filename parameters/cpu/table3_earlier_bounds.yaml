# Table 3. None of its own networks is recorded, so MLPs stand in.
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
