# llamafactory-cli train llama_factory_train.yaml
model_name_or_path: model
template: qwen3_nothink
bf16: true
flash_attn: fa2
use_v1_kernels: true  # Ascend's fused RMSNorm, rotary embedding, SwiGLU and experts

stage: sft
do_train: true
finetuning_type: lora
lora_target: all
lora_rank: 8

dataset: animals
eval_dataset: animals_eval
cutoff_len: 128
dataloader_num_workers: 1

max_steps: 12
per_device_train_batch_size: 2
per_device_eval_batch_size: 3
gradient_accumulation_steps: 2
learning_rate: 5.0e-3
lr_scheduler_type: cosine
warmup_steps: 1
ddp_timeout: 180000000

output_dir: adapter
logging_steps: 1
eval_strategy: steps
eval_steps: 6
save_steps: 6
report_to: none
