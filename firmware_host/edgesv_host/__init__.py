"""The device side: microphone, listening, the service and the Wyoming proxy."""
