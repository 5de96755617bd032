"""A Home Assistant integration with one satellite, and the text-to-speech that its announcements need."""

from homeassistant.helpers.discovery import async_load_platform


async def async_setup(hass, config):
    hass.async_create_task(async_load_platform(hass, "tts", "standin", {}, config))
    return True


async def async_setup_entry(hass, entry):
    await hass.config_entries.async_forward_entry_setups(entry, ["assist_satellite"])
    return True
