configuration:
  upstream:
    name: Speech-to-text service
    description: The Wyoming service that edgesv stands in front of. The default is the Whisper app.
  identify:
    name: Always let everyone through
    description: Block no one, and only say who spoke. While this is off, the Voices page offers the choice.
  tag:
    name: Put the name in the text
    description: Begins each command with [name], for an LLM agent. Built-in intents then stop working.
  confirm:
    name: Confirming network
    description: campplus is downloaded once (28 MB). Or give the path of your own copy, under /share.
  mqtt:
    name: Publish who spoke
    description: Through the MQTT broker, if there is one. Turn it off and restart to remove the entities and their topics.
  mqtt_prefix:
    name: MQTT discovery prefix
    description: The same as in the MQTT integration's options.
network:
  10301/tcp: Wyoming, for clients other than this Home Assistant. It has no password.
