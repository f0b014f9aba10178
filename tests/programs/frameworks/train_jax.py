"""JAX, which finds its peers from Slurm's variables."""

import jax
import jax.numpy as jnp
import problem
from jax.experimental import multihost_utils

jax.distributed.initialize()
rank, world = jax.process_index(), jax.process_count()
inputs, targets = problem.INPUTS[rank::world], problem.TARGETS[rank::world]
gradient = jax.jit(jax.grad(lambda weights: jnp.mean((inputs @ weights - targets) ** 2)))
weights = jnp.zeros((4, 1))
for _ in range(problem.STEPS):
    weights -= problem.RATE * multihost_utils.process_allgather(gradient(weights)).mean(axis=0)
problem.report(rank, world, weights)
