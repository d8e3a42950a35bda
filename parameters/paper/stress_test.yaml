# Not in the paper: a grid of small networks, with the paper's training and its full protocol in every cell.
profile: paper
device: cuda
recipe: text
architecture: mlp
width: 100
depths: [5]
epochs: 500
guesses: [0.02, 0.05, 0.1, 0.2]
reading: both
splits: 5
seeds: 5
corruptions: 3
attempts: 5
settings:
  - {dataset: mnist, train_size: 1000}
  - {dataset: mnist, train_size: 5000}
  - {dataset: fashion-mnist, train_size: 1000}
  - {dataset: fashion-mnist, train_size: 5000}
  - {dataset: mnist, train_size: 1000, corrupted_epochs_share: 0.25}
  - {dataset: mnist, train_size: 5000, corrupted_epochs_share: 0.25}
  - {dataset: fashion-mnist, train_size: 1000, corrupted_epochs_share: 0.25}
  - {dataset: fashion-mnist, train_size: 5000, corrupted_epochs_share: 0.25}
