blueprint:
  name: edgesv - ask a refused person to try again
  description: Says a sentence on the satellite whose command edgesv has just blocked.
  domain: automation
  input:
    satellites:
      name: Satellites
      selector:
        entity:
          multiple: true
          filter:
            domain: assist_satellite
    message:
      name: Message
      default: I didn't recognize you, please try again.
      selector:
        text:
    request:
      name: Request event
      default: event.edgesv_proxy_request
      selector:
        entity:
          filter:
            domain: event

mode: parallel
variables:
  satellites: !input satellites
triggers:
  - trigger: state
    entity_id: !input request
    not_from: unavailable
    not_to: [unavailable, unknown]
conditions:
  - "{{ trigger.to_state.attributes.event_type == 'blocked' and trigger.to_state.attributes.reason != 'no_speech' }}"
actions:
  # Wyoming names no satellite, so it is the one that falls idle now. Announcing on a busy one would cancel its command.
  - delay: 1
  - variables:
      refused: >-
        {{ expand(satellites) | selectattr('state', 'eq', 'idle')
           | selectattr('last_changed', 'gt', trigger.to_state.last_changed - timedelta(seconds=1))
           | map(attribute='entity_id') | list }}
  - condition: "{{ refused | count > 0 }}"
  - action: assist_satellite.announce
    target:
      entity_id: "{{ refused }}"
    data:
      message: !input message
      preannounce: false
