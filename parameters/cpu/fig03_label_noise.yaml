# Figure 3: narrow networks on few images.
# In pilots on a lossy copy of the images, so short a run separated with a lower rate and a stronger weight decay than the paper's.
profile: cpu
dataset: cifar10
train_size: 2560
architecture: conv
width: 32
depths: [8]
noise_levels: [0, 0.25, 0.75]
epochs: 150
batch_size: 64
learning_rate: 0.01
weight_decay: 0.02
milestones: [0.5, 0.7, 0.85]
augmentation: none
measure_every: 15
