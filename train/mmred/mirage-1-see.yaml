# The default model learns who is where in a frame, from per-frame labels. This is all that a scan needs.
# Its export is checkpoints/mirage-small-mmred.
model:
  class_path: mirage.training.retrieval.RetrieverWarmUp
  init_args:
    start: mirage-small
    export: runs/mmred/1-see
    export_dtype: float16
    train_qformer: true
    positive_weight: 1  # so that the scores are probabilities as they stand
    learning_rate: 1.5e-3
    export_settings:
      calibrated: true
      always_compressed: true
      vocabulary:
        variables:
          - {name: person, values: [Sandra, Mary, John, Daniel, Michael], none: Nobody}
          - {name: room, values: [Kitchen, Bathroom, Garden, Office, Bedroom, Hallway]}
        relations:
          - {thing: person, link: in the, place: room, exclusive: true}
data:
  class_path: mirage.training.data.frames.FrameData
  init_args:
    lengths: [2, 4, 8, 16]
    per_task: 2
    validation_per_task: 0
    batch_size: 4
    cache: runs/features
trainer:
  default_root_dir: runs/mmred/logs/1-see
  devices: 1
  max_steps: 400
  gradient_clip_val: 1.0
