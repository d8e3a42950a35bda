# Table 3. Its runs are among Table 1's.
# The paper gives no m. `all` takes half of the training set for each of S1 and S2, which is our choice.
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
  - {dataset: mnist, architecture: conv, width: 50, depths: [15], guesses: [0.1]}
  - {dataset: fashion-mnist, architecture: conv, width: 100, depths: [15], guesses: [0.2]}
  - {dataset: cifar10, architecture: convres, width: 50, depths: [15], guesses: [0.4]}
