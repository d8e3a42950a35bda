# Figure 17: the paper's network, by the authors' code without augmentation, for 220 of its 500 epochs, with three seeds.
# The second entry is by the paper's text, for 200 epochs, with one seed.
profile: cpu
dataset: cifar10
train_size: all
architecture: mlp
width: 500
depths: [10]
measure_every: 10
settings:
  - {recipe: code, augmentation: none, epochs: 220, seeds: 3, retries: 5, noise_levels: [0, 0.1, 0.25, 0.5, 0.75]}
  - {recipe: text, epochs: 200, noise_levels: [0, 0.25, 0.75]}
