"""Writes a very small GPT-2 to ./base, in place of a download."""

from transformers import GPT2Config, GPT2LMHeadModel, set_seed

set_seed(0)
sizes = GPT2Config(
    vocab_size=128, n_positions=32, n_embd=32, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0
)
GPT2LMHeadModel(sizes).save_pretrained("base")
