version: v2
managed:
  enabled: true
  override:
    - file_option: go_package_prefix
      value: connect-check/gen/go
inputs:
  - directory: ../../proto
plugins:
  - local: [go, tool, protoc-gen-go]
    out: gen/go
    opt: paths=source_relative
  - local: [go, tool, protoc-gen-connect-go]
    out: gen/go
    opt: paths=source_relative
  - local: node_modules/.bin/protoc-gen-es
    out: gen/js
    opt: target=js
  - local: .venv/bin/protoc-gen-py
    out: gen/python
  - local: .venv/bin/protoc-gen-connectrpc
    out: gen/python
