# Figure 6: narrow networks on few images.
# Of four pilots at this cost, none separated. This setting fitted the labels, and came the closest.
profile: cpu
dataset: cifar10-jpeg
train_size: 640
architecture: convres
width: 32
depths: [3, 5, 8, 12]
epochs: 100
batch_size: 64
learning_rate: 0.01
weight_decay: 0.06
milestones: [0.5, 0.7, 0.85]
augmentation: none
measure_every: 10
