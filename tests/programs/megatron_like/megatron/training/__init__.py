"""As Megatron lays it out."""
