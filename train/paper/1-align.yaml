# The paper's stage 1: the Q-Former and the projector learn from web captions. docs/training.md lists what differs.
model:
  class_path: mirage.training.alignment.Alignment
  init_args:
    config:
      architecture: paper
      encoder: openai/clip-vit-large-patch14-336
      llm: meta-llama/Llama-3.1-8B-Instruct
      compressor: qformer
    export: runs/paper/1-align/model
    dtype: bfloat16
    learning_rate: 2.0e-4
    warm_up: 500
    weight_decay: 0.005
    max_tokens: 256
    gradient_checkpointing: true
data:
  class_path: mirage.training.data.captions.CaptionData
  init_args:
    sources:  # these weights are our own, and untuned
      - {path: data/laion400m, weight: 0.6, final_weight: 0.1}
      - {path: data/cc12m, weight: 0.35, final_weight: 0.7}
      - {path: data/coco/annotations/captions_train2017.json, images: data/coco/train2017, weight: 0.05, final_weight: 0.2}
    samples: 15360000  # 40,000 steps
    batch_size: 384
    workers: 8
trainer:
  default_root_dir: runs/paper/1-align
  max_epochs: 1
  precision: bf16-mixed
  gradient_clip_val: 1.0
