"""The messages of proto/tablesight/v1/recognizer.proto, as protoc writes them."""
