# `args` of your own replace the "--", so end them with one: a file's name may start with a dash.
- id: ckptcheck
  name: ckptcheck
  description: Refuses a commit with a damaged model, checkpoint, tokenizer or dataset.
  language: python
  entry: ckptcheck check --allow unrecognised
  args: ["--"]
  require_serial: true

- id: ckptcheck-system
  name: ckptcheck
  description: The same with the ckptcheck on PATH, where nothing can be compiled.
  language: system
  entry: ckptcheck check --allow unrecognised
  args: ["--"]
  require_serial: true
