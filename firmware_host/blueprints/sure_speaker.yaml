blueprint:
  name: edgesv - act only for a sure speaker
  description: >-
    Runs actions for a sentence only if edgesv is sure of the speaker, even where it lets everyone through.
    A recording of that person passes too. The actions can use the variable "speaker".
  domain: automation
  input:
    sentences:
      name: Sentences
      selector:
        text:
          multiple: true
    satellites:
      name: Satellites
      description: Those whose assistant uses edgesv. A typed sentence, or one from elsewhere, has no speaker of its own.
      selector:
        entity:
          multiple: true
          filter:
            domain: assist_satellite
    speakers:
      name: Speakers
      description: Leave it empty for anyone who is enrolled.
      default: []
      selector:
        text:
          multiple: true
    actions:
      name: Actions
      selector:
        action:
    refusal:
      name: Answer to anyone else
      default: I am not sure who you are, please try again.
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
  satellites: !input satellites
  speakers: !input speakers
  speaker: "{{ states(sensor) }}"
triggers:
  - trigger: conversation
    command: !input sentences
actions:
  - if: >-
      {{ trigger.satellite_id in satellites and has_value(sensor) and is_state_attr(sensor, 'sure', true)
         and (not speakers or states(sensor) in speakers) }}
    then: !input actions
    else:
      - set_conversation_response: !input refusal
