"""Teaches a language model its sums, a character at a time."""

from dataclasses import dataclass

from transformers import AutoModelForCausalLM, HfArgumentParser, Trainer, TrainingArguments


@dataclass
class ModelArguments:
    model: str


def example(a: int, b: int) -> dict[str, list[int]]:
    tokens = list(f"{a:02}+{b:02}={a + b:03}".encode())
    return {"input_ids": tokens, "labels": tokens}


parser = HfArgumentParser((ModelArguments, TrainingArguments))
chosen, arguments = parser.parse_args_into_dataclasses()
trainer = Trainer(
    model=AutoModelForCausalLM.from_pretrained(chosen.model),
    args=arguments,
    train_dataset=[example(a, b) for a in range(100) for b in range(100)],
)
trainer.train()
trainer.save_model(f"{arguments.output_dir}/final")
print(f"trained for {trainer.state.global_step} steps")
