# Figure 4: 5,000 networks on one set of 5,000 images. In 20 epochs the rate never decays.
profile: paper
device: cuda
recipe: text
train_size: 5000
architecture: conv
width: 50
depths: [10]
epochs: 20
seeds: 5000
settings:
  - {dataset: mnist}
  - {dataset: fashion-mnist}
