version: v2
inputs:
  - directory: ../../proto
  - proto_file: node_modules/google-proto-files/google/rpc/error_details.proto
plugins:
  - local: protoc-gen-es
    out: gen
    opt: target=ts
