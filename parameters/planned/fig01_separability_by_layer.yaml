# Figure 1: the paper's CONV-8-400, as the gpu profile asks for it, beside the stand-ins.
dataset: cifar10
architecture: conv
recipe: code
epochs: 220
retries: 5
settings:
  - {width: 400, depths: [8], train_size: all, precision: bfloat16, measure_every: 20}
  - {width: 50, depths: [3, 5, 8, 12, 16], train_size: 25000, augmentation: none, measure_every: 10}
