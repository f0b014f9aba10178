width: 32
depth: 2
lr: 0.01
