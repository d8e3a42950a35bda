# Not in the paper: Figure 9's networks by the text's recipe, and by the code's with and without its augmentation.
profile: paper
device: cuda
dataset: cifar10
train_size: all
architecture: mlp
width: 300
depths: [3, 5, 8, 12, 16, 20]
epochs: 500
measure_every: 10
seeds: 1
settings:
  - {recipe: text}
  - {recipe: code}
  - {recipe: code, augmentation: none}
