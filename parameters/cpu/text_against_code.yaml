# Figure 9's networks by the text's recipe, and then that figure's own runs.
profile: cpu
dataset: cifar10
train_size: all
architecture: mlp
width: 300
measure_every: 10
settings:
  - {recipe: text, epochs: 200, depths: [3, 5, 8, 12, 16]}
  - {recipe: code, augmentation: none, epochs: 220, depths: [3, 5, 8, 12, 16, 20]}
