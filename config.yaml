name: edgesv
version: "0.3.0"
slug: edgesv
description: Lets only your household's voices through to Assist, and says who spoke
arch: [aarch64, amd64]
watchdog: "http://[HOST]:[PORT:8098]/"
ingress: true
ingress_port: 8099
ingress_stream: true
panel_icon: mdi:account-voice
panel_title: Voices
discovery: [wyoming]
services: ["mqtt:want"]
# Uploads pass through /tmp, and should not reach the disk.
tmpfs: true
map:
  - type: share
    read_only: true
ports:
  10301/tcp: null
backup_exclude: ["*/cache"]
options:
  upstream: tcp://core-whisper:10300
  identify: false
  tag: false
  confirm: campplus
  mqtt: true
  mqtt_prefix: homeassistant
schema:
  upstream: match(^tcp://.+:\d+$)
  identify: bool
  tag: bool
  confirm: str(1,)
  mqtt: bool
  mqtt_prefix: match(^[\w-]+(/[\w-]+)*$)
