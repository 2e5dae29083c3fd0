# After ../4-read.yaml: the same samples a step, on one GPU.
model:
  init_args: {dtype: bfloat16, compile_llama: false, int8_llama: false}
trainer: {accelerator: auto, devices: 1, strategy: auto, precision: bf16-mixed}
