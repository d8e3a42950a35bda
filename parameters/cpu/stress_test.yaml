# Few repeats over a grid, and the paper's full protocol in one cell.
# In a pilot on seeds 100 and up, every clean network of these settings fitted and separated.
profile: cpu
architecture: mlp
width: 100
depths: [5]
epochs: 100
milestones: [0.5, 0.7, 0.85]
guesses: [0.02, 0.05, 0.1, 0.2]
reading: both
splits: 2
seeds: 2
corruptions: 1
attempts: 2
settings:
  - {dataset: mnist, train_size: 1000}
  - {dataset: mnist, train_size: 5000}
  - {dataset: fashion-mnist, train_size: 1000}
  - {dataset: fashion-mnist, train_size: 5000}
  # The control: corrupted networks get a quarter of the epochs.
  - {dataset: mnist, train_size: 1000, corrupted_epochs_share: 0.25}
  - {dataset: mnist, train_size: 5000, corrupted_epochs_share: 0.25}
  - {dataset: fashion-mnist, train_size: 1000, corrupted_epochs_share: 0.25}
  - {dataset: fashion-mnist, train_size: 5000, corrupted_epochs_share: 0.25}
  # The cell in which a pilot found the tabulated bound below the test error.
  - dataset: fashion-mnist
    train_size: 5000
    guesses: [0.1]
    reading: top-layer
    splits: 5
    seeds: 5
    corruptions: 3
    attempts: 5
  # A harder task, on which only the last guess is above the pilots' test error.
  - {dataset: cifar10, width: 200, train_size: 1280, epochs: 150, depths: [8], guesses: [0.4, 0.5, 0.8], splits: 5, augmentation: none}
