# After ../3-cotrain.yaml: eighty times the questions, and a model-labelled caption for every photo.
model:
  init_args: {learning_rate: 1e-3, retrieval_learning_rate: 3e-5}
data:
  init_args:
    captions: [coco/annotations/captions_train2017.json, runs/small/captions.json]
    views: 8
    questions: 6
    scenes: 0.2
    batch_size: 64
    workers: 3
trainer: {max_steps: 600, precision: bf16-mixed}
