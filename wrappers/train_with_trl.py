"""One step of SFT, DPO and GRPO, with a tiny model on the CPU: python wrappers/train_with_trl.py RUN

RUN is the folder of a comparison in which some task failed and was then solved. It needs `pip install trl`.
"""

import sys

import trl
from datasets import load_dataset
from transformers import AutoTokenizer
from trl.chat_template_utils import qwen2_5_chat_template

from reflexion_gym import export
from reflexion_gym.integrations.trl import grpo_arguments

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL = {
    "output_dir": "runs/trl",
    "max_steps": 1,
    "per_device_train_batch_size": 2,
    "use_cpu": True,
    "bf16": False,
    "gradient_checkpointing": False,
    "save_strategy": "no",
    "report_to": "none",
}


def exported(kind):
    (file,) = export(sys.argv[1], format=kind)
    return load_dataset("json", data_files=str(file), split="train")


def step(trainer):
    print(f"{type(trainer).__name__} took a step, with a loss of {trainer.train().training_loss:.3f}.")


tokenizer = AutoTokenizer.from_pretrained(MODEL)
tokenizer.chat_template = qwen2_5_chat_template  # Its own template drops tool calls.

config = trl.SFTConfig(**SMALL, max_length=None, assistant_only_loss=True)
step(trl.SFTTrainer(MODEL, config, train_dataset=exported("sft"), processing_class=tokenizer))

config = trl.DPOConfig(**SMALL, max_length=None)
step(trl.DPOTrainer(MODEL, args=config, train_dataset=exported("dpo"), processing_class=tokenizer))

config = trl.GRPOConfig(**SMALL, num_generations=2, max_completion_length=24)
arguments = grpo_arguments("ReflexionHouseRules-v0", split="train", tasks=8)
step(trl.GRPOTrainer(MODEL, args=config, processing_class=tokenizer, **arguments))
