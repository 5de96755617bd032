blueprint:
  name: edgesv - answer by name
  description: Answers a sentence with the speaker's name.
  domain: automation
  input:
    sentences:
      name: Sentences
      default: [who am I, good morning]
      selector:
        text:
          multiple: true
    known:
      name: Answer
      description: NAME stands for the speaker.
      default: Hello, NAME.
      selector:
        text:
    unknown:
      name: Answer to a guest
      default: Hello.
      selector:
        text:
    sensor:
      name: Speaker sensor
      default: sensor.edgesv_proxy_speaker
      selector:
        entity:
          filter:
            domain: sensor

mode: parallel
variables:
  sensor: !input sensor
  known: !input known
  unknown: !input unknown
triggers:
  - trigger: conversation
    command: !input sentences
actions:
  - set_conversation_response: >-
      {{ known | replace('NAME', states(sensor)) if has_value(sensor) else unknown }}
