# swift sft swift_train.yaml
model: model
model_type: qwen3
check_model: false  # or it asks ModelScope whether a local model is the latest
template: qwen3_nothinking
torch_dtype: bfloat16
attn_impl: flash_attention_2
gradient_checkpointing: true

tuner_type: lora
target_modules: all-linear
lora_rank: 8
lora_alpha: 16

dataset: data/animals.jsonl
val_dataset: data/animals_eval.jsonl
max_length: 128
dataloader_num_workers: 1

max_steps: 12
per_device_train_batch_size: 2
per_device_eval_batch_size: 3
gradient_accumulation_steps: 2
learning_rate: 5.0e-3
warmup_steps: 1

output_dir: adapter
add_version: false
logging_steps: 1
eval_steps: 6
save_steps: 6
report_to: none
