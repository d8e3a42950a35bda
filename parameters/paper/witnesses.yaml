# For each of Table 2's networks, on its first split: the fewest blocks that have a witness, as p grows.
# Then one trial of each printed cell with every redrawn label wrong.
profile: paper
device: cuda
train_size: all
search_epochs: 150
splits: 1
corruptions: 1
guesses: [0.05, 0.1, 0.2, 0.5, 1]
settings:
  - {dataset: mnist, architecture: conv, width: 50, depths: [1, 2, 3, 4, 5]}
  - {dataset: fashion-mnist, architecture: conv, width: 100, depths: [1, 2, 3, 4, 5, 6]}
  - {dataset: cifar10, architecture: conv, width: 100, depths: [2, 4, 6, 8]}
  - {dataset: cifar10, architecture: convres, width: 50, depths: [2, 4, 6, 8]}
  - {dataset: mnist, architecture: conv, width: 50, depths: [3], guesses: [0.05, 0.075, 0.1], redraw: other-class}
  - {dataset: fashion-mnist, architecture: conv, width: 100, depths: [4], guesses: [0.05, 0.15, 0.2], redraw: other-class}
  - {dataset: cifar10, architecture: conv, width: 100, depths: [8], guesses: [0.4, 0.45, 0.5], redraw: other-class}
  - {dataset: cifar10, architecture: convres, width: 50, depths: [8], guesses: [0.1, 0.4, 0.5], redraw: other-class}
