# Figure 2, on the two data sets for which the cpu profile has stand-ins. The runs on CIFAR-10 are Figure 1's.
# It is shortened, in bfloat16, and has one seed.
profile: gpu
device: cuda
precision: bfloat16
train_size: all
architecture: conv
depths: [3, 5, 8, 12, 16, 20]
measure_every: 20
seeds: 1
retries: 5
settings:
  - {dataset: cifar10, width: 400, recipe: code, epochs: 220}
  - {dataset: fashion-mnist, width: 100, recipe: text, epochs: 200}
