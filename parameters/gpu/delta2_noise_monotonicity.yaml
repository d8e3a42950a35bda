# The last experiment of Section 4.2. The paper names no data set: MNIST is our choice.
# It is shortened, in bfloat16, and has one seed.
profile: gpu
device: cuda
precision: bfloat16
recipe: text
dataset: mnist
train_size: 25000
architecture: conv
width: 50
depths: [10]
epochs: 200
epsilon: 0.005
splits: 10
guesses: [0.01, 0.05, 0.1, 0.15, 0.2]
