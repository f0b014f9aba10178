width: 128
depth: 4
lr: 0.003
