# Figure 17: narrower networks on few images, without augmentation.
profile: cpu
dataset: cifar10
train_size: 1280
architecture: mlp
width: 200
depths: [8]
noise_levels: [0, 0.25, 0.75]
epochs: 150
milestones: [0.5, 0.7, 0.85]
augmentation: none
measure_every: 15
