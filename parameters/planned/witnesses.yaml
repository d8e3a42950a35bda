# CONV-L-50 on the nine trials of Table 2's CIFAR-10 cells, with five blocks, and with six where five fail.
# Then one trial with every redrawn label wrong.
dataset: cifar10
train_size: all
architecture: conv
width: 50
depths: [5, 6]
search_epochs: 45
corruptions: 1
settings:
  - {guesses: [0.1, 0.4, 0.5], splits: 3}
  - {guesses: [0.5], splits: 1, redraw: other-class}
