# Table 1.
# The paper gives no m. `all` takes half of the training set for each of S1 and S2, which is our choice.
# CIFAR-10 takes the authors' code without augmentation, which most likely made the printed cells. CONVRES is trained
# as the appendix defines it, and as that code computes it, which is CONV.
profile: paper
device: cuda
recipe: text
train_size: all
epochs: 500
epsilon: 0.005
splits: 5
seeds: 5
corruptions: 3
attempts: 5
reading: top-layer
search_epochs: 150
settings:
  - {dataset: mnist, architecture: conv, width: 50, depths: [10, 12, 15], guesses: [0.1]}
  - {dataset: fashion-mnist, architecture: conv, width: 100, depths: [10, 12, 15], guesses: [0.2]}
  - {dataset: cifar10, recipe: code, augmentation: none, architecture: conv, width: 100, depths: [16, 18, 20], guesses: [0.4]}
  - {dataset: cifar10, recipe: code, augmentation: none, architecture: convres, width: 50, depths: [10, 12, 15], guesses: [0.4]}
  - {dataset: cifar10, recipe: code, augmentation: none, architecture: conv, width: 50, depths: [10, 12, 15], guesses: [0.4]}
