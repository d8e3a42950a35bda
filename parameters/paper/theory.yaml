# Not in the paper: the least depth at which small MLPs separate random labels, with the paper's training.
profile: paper
device: cuda
recipe: text
dataset: mnist
architecture: mlp
width: 64
depths: [1, 2, 3, 4, 5, 6]
epochs: 500
seeds: 5
settings:
  - {train_size: 250, noise_levels: [1]}
  - {train_size: 500, noise_levels: [1]}
  - {train_size: 1000, noise_levels: [1]}
  - {train_size: 2000, noise_levels: [1]}
  - {train_size: 4000, noise_levels: [0, 0.05, 0.1, 0.25]}
