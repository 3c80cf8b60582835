- id: lodestar-verify
  name: tokenizer gives its frozen outputs
  description: "Takes args: [MODEL, --frozen, FILE]."
  entry: lodestar verify
  language: python
  pass_filenames: false
  files: '(tokenizer|frozen)[^/]*\.json(\.gz)?$'
- id: lodestar-check
  name: checkpoint has no tokenizer errors
  description: "Takes args: [FOLDER]; the default is the repository's root."
  entry: lodestar check
  args: [.]
  language: python
  pass_filenames: false
  files: '(tokenizer|config|tokens|chat_template)[^/]*\.(json|model|jinja)$'
