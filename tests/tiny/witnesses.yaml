dataset: mnist-sample
train_size: 100
architecture: mlp
width: 48
depths: [1, 2]
guesses: [0.05, 0.5]
epsilon: 0.05
splits: 1
corruptions: 1
search_epochs: 40
