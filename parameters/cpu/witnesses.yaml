# The trials of Table 2's MNIST cells, with three blocks. Then one trial of each cell with every redrawn label wrong.
# Then, on the first split, the largest p that has a witness with one to five blocks. Then Fashion-MNIST's cells.
# Then CIFAR-10's, within the eight blocks at which the paper's Figure 1 separates. CONV-L-50 also has five, with six if
# those fail, and one trial with every redrawn label wrong. CONV-L-100 tries five first, which cost less.
# Last, a small one on the sample that comes with the package, which the notebook checks without any download.
profile: cpu
dataset: mnist
train_size: all
architecture: conv
width: 50
depths: [3]
search_epochs: 35
splits: 5
corruptions: 1
settings:
  - {guesses: [0.1], corruptions: 3}
  - {guesses: [0.05, 0.075]}
  - {guesses: [0.05, 0.075, 0.1], splits: 1, redraw: other-class}
  - {guesses: [0.05, 0.1, 0.2, 0.5, 1], splits: 1, depths: [1, 2, 3, 4, 5]}
  - {dataset: fashion-mnist, width: 100, guesses: [0.05, 0.15, 0.2], splits: 1}
  - {dataset: cifar10, architecture: convres, depths: [8], guesses: [0.1, 0.4, 0.5], splits: 1}
  - {dataset: cifar10, depths: [8], guesses: [0.1, 0.4, 0.5], splits: 3}
  - {dataset: cifar10, depths: [5, 6], guesses: [0.1, 0.4, 0.5], splits: 3, search_epochs: 45}
  - {dataset: cifar10, depths: [5, 6], guesses: [0.5], splits: 1, search_epochs: 45, redraw: other-class}
  - {dataset: cifar10, width: 100, depths: [5, 8], guesses: [0.4, 0.45, 0.5], splits: 1}
  - {dataset: mnist-sample, train_size: 1000, architecture: mlp, width: 100, depths: [2], guesses: [0.1], splits: 1}
