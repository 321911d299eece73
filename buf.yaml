version: v2
modules:
  - path: proto
lint:
  use: [STANDARD, COMMENTS]
  except:
    # The service is Recognizer, and three calls return the one message that is also a replay's JSON.
    - SERVICE_SUFFIX
    - RPC_RESPONSE_STANDARD_NAME
    - RPC_REQUEST_RESPONSE_UNIQUE
