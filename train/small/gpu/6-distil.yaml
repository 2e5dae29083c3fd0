# After ../6-distil.yaml: seven views of every photo, and a model-labelled caption for each.
model:
  init_args: {learning_rate: 1e-3, warm_up: 30}
data:
  init_args:
    captions: [coco/annotations/captions_train2017.json, runs/small/captions.json]
    views: 7
    questions: 8
    unanswered: 24
    scenes: 0.2
    batch_size: 32
    workers: 6
trainer: {accumulate_grad_batches: 1, max_steps: 1500}
