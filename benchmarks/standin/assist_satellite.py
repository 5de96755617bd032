"""The action standin.say runs Assist on a file of PCM. Replies and announcements become "noted" events."""

from pathlib import Path

from homeassistant.components.assist_pipeline import PipelineStage
from homeassistant.components.assist_satellite import AssistSatelliteEntity, AssistSatelliteEntityFeature


class Satellite(AssistSatelliteEntity):
    _attr_name, _attr_supported_features = "standin", AssistSatelliteEntityFeature.ANNOUNCE
    async_get_configuration = async_set_configuration = None

    async def say(self, call):
        audio = await self.hass.async_add_executor_job(Path(call.data["path"]).read_bytes)

        async def chunks():
            for at in range(0, len(audio), 3200):
                yield audio[at : at + 3200]

        await self.async_accept_pipeline_from_satellite(chunks(), end_stage=PipelineStage.INTENT)

    def on_pipeline_event(self, event):
        if event.type == "intent-end":
            self.note(event.data["intent_output"]["response"]["speech"]["plain"]["speech"])

    async def async_announce(self, announcement):
        self.note(announcement.message)

    def note(self, what):
        self.hass.bus.async_fire("noted", {"what": f"satellite: {what}"})


async def async_setup_entry(hass, entry, async_add_entities):
    async_add_entities([satellite := Satellite()])
    hass.services.async_register("standin", "say", satellite.say)
