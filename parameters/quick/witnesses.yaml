# A demonstration, tuned to be instructive in minutes. It gives no verdicts.
# The first split of Table 2, with ever more blocks until there is a witness.
profile: quick
dataset: mnist-sample
train_size: 5000
architecture: mlp
width: 100
depths: [2, 3]
guesses: [0.05, 0.2]
splits: 1
corruptions: 1
search_epochs: 12
