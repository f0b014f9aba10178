"""Megatron needs GPUs. This has its names, its flags and its ways to leave, and trains nothing."""

from megatron.training.training import pretrain

pretrain()
