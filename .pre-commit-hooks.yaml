# A tokenizer's file can have any name, so the hooks go by extension. Narrow them with `files`.
- id: lodestar-verify
  name: tokenizer gives its frozen outputs
  description: "Takes args: [MODEL, --frozen, FILE]."
  entry: lodestar verify
  language: python
  pass_filenames: false
  files: '(?i)\.(json|model|txt|tiktoken|spm|gguf)(\.gz)?$'
- id: lodestar-check
  name: checkpoint has no tokenizer errors
  description: "Takes args: [FOLDER]; the default is the repository's root."
  entry: lodestar check
  args: [.]
  language: python
  pass_filenames: false
  files: '(?i)\.(json|model|txt|tiktoken|spm|gguf|jinja)(\.gz)?$'
